widen_add_binary_tests(${WIDEN_FAMILY} $<TARGET_FILE:widen>)
widen_add_pytest(host test_host.py WIDEN_ARCHIVE=$<TARGET_FILE:widen>)
