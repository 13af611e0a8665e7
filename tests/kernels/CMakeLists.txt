# Tests that run on every target. They go into both programs: with libwiden.a alone, which
# cross-compiles, and with the generator, which compiles the kernels that the catalogue lacks.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_kernel_tests OBJECT ${sources})
target_link_libraries(widen_kernel_tests PUBLIC widen_test_support)
