file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_test_support STATIC ${sources})
target_link_libraries(widen_test_support PUBLIC widen_harness widen GTest::gtest)
