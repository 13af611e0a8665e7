widen_add_binary_tests(${WIDEN_FAMILY} $<TARGET_FILE:widen>)
