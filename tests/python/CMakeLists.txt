if(NOT WIDEN_PYTHON)
  widen_add_skipped_test(python "needs -DWIDEN_PYTHON=ON")
  return()
endif()
set(tests ${PROJECT_SOURCE_DIR}/tests)
foreach(subject arrays bits load processes rules shortcuts wheel)
  widen_add_pytest(python.${subject} test_${subject}.py WIDEN=$<TARGET_FILE:widen_cli>
    WIDEN_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_BINARY_DIR}/python:${tests}/binaries:${tests}/cli)
endforeach()

# These run in the environment of `scripts/setup torch`.
set(torch_python ${PROJECT_SOURCE_DIR}/.deps/torch/bin/python)
set(torch_path ${PROJECT_BINARY_DIR}/python:${tests}/binaries:${tests}/cli:${PROJECT_SOURCE_DIR}/apps/bench)
foreach(module arrays torch_operations torch_models)
  string(REGEX REPLACE "^(torch_)?(.+)" "torch.\\2" name ${module})
  if(EXISTS ${torch_python})
    add_test(NAME ${name} COMMAND ${torch_python} -B -m pytest -q -rs -p no:cacheprovider -k torch
      ${CMAKE_CURRENT_SOURCE_DIR}/test_${module}.py)
  else()
    widen_add_skipped_test(${name} "needs scripts/setup torch")
  endif()
  set_tests_properties(${name} PROPERTIES LABELS long
    ENVIRONMENT "PYTHONPATH=${torch_path};WIDEN=$<TARGET_FILE:widen_cli>;OMP_WAIT_POLICY=passive")
endforeach()
