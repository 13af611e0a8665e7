file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/schedules/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(jit|leftovers|output_files|process)\\.cpp$")

# Processes and files, with no Halide.
add_library(widen_system STATIC compiler/leftovers.cpp compiler/output_files.cpp compiler/process.cpp)
target_compile_options(widen_system PRIVATE -O0)

# Nothing refers to a Generator class but its own registration, so the archive is linked whole.
add_library(widen_generator_archive STATIC ${sources})
target_link_libraries(widen_generator_archive PRIVATE widen_system Halide::Halide Threads::Threads ${CMAKE_DL_LIBS})
# The time goes into libHalide, so optimizing this code would only slow the build.
target_compile_options(widen_generator_archive PRIVATE -O0)
# A precompiled header would keep a launcher such as ccache from caching.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  target_precompile_headers(widen_generator_archive PRIVATE <Halide.h>)
endif()

add_library(widen_compiler INTERFACE)
target_link_libraries(widen_compiler INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,widen_generator_archive>")

# The same, and kernels on the spot. Only those need the whole runtime, for its GPU drivers.
add_library(widen_generators STATIC compiler/jit.cpp)
target_link_libraries(widen_generators PUBLIC widen_compiler widen_runtime)
target_compile_options(widen_generators PRIVATE -O0)
