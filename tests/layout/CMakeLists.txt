widen_add_pytest(layout test_layout.py)
