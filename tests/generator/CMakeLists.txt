file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(widen_generator_tests ${sources})
target_link_libraries(widen_generator_tests PRIVATE
  widen_kernel_tests widen_test_support widen_generators)

widen_add_test(kernels "-Conversion.*:DrawnSpec.*:ModelledSet.*:EveryBlockFormat.*"
  widen_generator_tests)
widen_add_test(block_formats "EveryBlockFormat.*" widen_generator_tests)
widen_add_test(conversions "Conversion.*" widen_generator_tests)
widen_add_test(drawn_specs "DrawnSpec.*" widen_generator_tests)
widen_add_test(modelled_sets "ModelledSet.*" widen_generator_tests)
set_tests_properties(kernels PROPERTIES
  ENVIRONMENT WIDEN_TEST_WEIGHTS=${weights_folder} FIXTURES_SETUP packed_weights COST 100)
set_tests_properties(drawn_specs PROPERTIES LABELS long)
