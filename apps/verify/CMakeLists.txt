# Needs no Halide, so that it cross-compiles. Link widen_runtime or widen beside it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_verify STATIC ${sources})
target_compile_options(widen_verify PRIVATE -O1)
