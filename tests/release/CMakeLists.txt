# What release 0.1.0 promised. Later releases add files here, and change none.
foreach(subject library commands)
  widen_add_pytest(release.${subject} test_${subject}.py WIDEN=$<TARGET_FILE:widen_cli>
    WIDEN_ARCHIVE=$<TARGET_FILE:widen> WIDEN_GENERATOR=$<TARGET_FILE:widen_generator>)
endforeach()

# What release 145b6a3 added.
if(WIDEN_PYTHON)
  widen_add_pytest(release.layers test_layers.py WIDEN=$<TARGET_FILE:widen_cli>
    PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/binaries)
else()
  widen_add_skipped_test(release.layers "needs -DWIDEN_PYTHON=ON")
endif()
