set(environment WIDEN_BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND} NINJA=${CMAKE_MAKE_PROGRAM}
  HALIDE_DIR=${Halide_DIR} WIDEN=$<TARGET_FILE:widen_cli>
  STAND_IN=$<TARGET_FILE_DIR:widen_cuda_stand_in>)
foreach(subject archive generators)
  widen_add_pytest(package.${subject} test_${subject}.py ${environment})
endforeach()
if(WIDEN_ALL_TESTS)
  widen_add_pytest(package.fetch_content test_fetch_content.py ${environment})
  set_tests_properties(package.fetch_content PROPERTIES COST 200)
endif()
