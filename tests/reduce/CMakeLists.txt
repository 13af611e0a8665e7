file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(widen_reduce_tests ${sources})
target_link_libraries(widen_reduce_tests PRIVATE widen_test_support widen_generators Halide::Halide)

widen_add_test(reduce "Reduce*" widen_reduce_tests)
widen_add_test(reduce.specs "OtherSpec.*:StandAlone.*:Quotient.*:Fma.*:Exp.*" widen_reduce_tests)
widen_add_test(reduce.long "LongLine.*" widen_reduce_tests)
