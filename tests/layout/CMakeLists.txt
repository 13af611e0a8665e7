widen_add_pytest(layout test_layout.py)
widen_add_pytest(fingerprints test_fingerprints.py CMAKE=${CMAKE_COMMAND})
