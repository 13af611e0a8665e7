set(environment WIDEN_BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND} NINJA=${CMAKE_MAKE_PROGRAM}
  HALIDE_DIR=${Halide_DIR} WIDEN=$<TARGET_FILE:widen_cli>
  STAND_IN=$<TARGET_FILE_DIR:widen_cuda_stand_in>)
foreach(subject archive fetch_content generators)
  widen_add_pytest(package.${subject} test_${subject}.py ${environment})
endforeach()
set_tests_properties(package.fetch_content PROPERTIES COST 200)
set_tests_properties(package.generators PROPERTIES COST 100)
set_tests_properties(package.archive package.fetch_content PROPERTIES LABELS long)
