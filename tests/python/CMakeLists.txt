if(NOT WIDEN_PYTHON)
  widen_add_skipped_test(python "needs -DWIDEN_PYTHON=ON")
  return()
endif()
set(tests ${PROJECT_SOURCE_DIR}/tests)
foreach(subject arrays bits load processes rules shortcuts wheel)
  widen_add_pytest(python.${subject} test_${subject}.py WIDEN=$<TARGET_FILE:widen_cli>
    WIDEN_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_BINARY_DIR}/python:${tests}/binaries:${tests}/cli)
endforeach()
