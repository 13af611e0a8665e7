file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/schedules/*.cpp)

# Nothing refers to a Generator class but its own registration, so the archive is linked whole.
add_library(widen_generator_archive STATIC ${sources})
target_link_libraries(widen_generator_archive PRIVATE Halide::Halide Threads::Threads ${CMAKE_DL_LIBS})
# The time goes into libHalide, so optimizing this code would only slow the build.
target_compile_options(widen_generator_archive PRIVATE -O0)
if(WIDEN_EMBEDDED)
  # Not in Widen's own build, since clang-tidy cannot read GCC's precompiled headers.
  target_precompile_headers(widen_generator_archive PRIVATE <Halide.h>)
endif()

# Link widen_runtime or widen beside it.
add_library(widen_generators INTERFACE)
target_link_libraries(widen_generators INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,widen_generator_archive>")
