# The time goes into libHalide, so optimizing this code would only slow the build.
add_compile_options(-O0)
set(root ${PROJECT_SOURCE_DIR})

# Processes and files, with no Halide.
set(system_pattern "/compiler/(output_files|process)\\.cpp$")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${root}/schedules/*.cpp)
set(system_sources ${sources})
list(FILTER system_sources INCLUDE REGEX ${system_pattern})
list(FILTER sources EXCLUDE REGEX "${system_pattern}|/compiler/jit\\.cpp$")
add_library(widen_system STATIC ${system_sources})

# The cache must miss whenever a kernel's code could have changed.
file(GLOB_RECURSE deciding CONFIGURE_DEPENDS
  algorithms/* formats/* ops/* compiler/pipelines.* compiler/gpu_programs.* compiler/tuned_spec.h
  ${root}/schedules/* ${root}/runtime/include/widen_types.h ${root}/runtime/tables/*)
list(FILTER deciding INCLUDE REGEX "\\.(h|cpp)$")
add_custom_command(OUTPUT fingerprint.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DOUTPUT=fingerprint.cpp
          -P ${root}/cmake/fingerprint.cmake ${deciding}
  DEPENDS ${root}/cmake/fingerprint.cmake ${deciding} COMMENT "Hashing the compiler's sources" VERBATIM)
add_library(widen_fingerprint STATIC fingerprint.cpp)

# Nothing refers to a Generator class but its own registration, so the archive is linked whole.
add_library(widen_generator_archive STATIC ${sources})
target_link_libraries(widen_generator_archive PRIVATE
  widen_system widen_fingerprint Halide::Halide Threads::Threads ${CMAKE_DL_LIBS})
# Halide's header takes seconds in each unit, so a layer is one unit.
set_target_properties(widen_generator_archive PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  string(REGEX REPLACE ".*/(generators|schedules)/([a-z0-9]*)/.*" "\\2" layer ${source})
  string(REGEX REPLACE "^(formats|algorithms)$" "arithmetic" layer ${layer})
  string(REGEX REPLACE "^(x86|arm|cuda|vulkan)$" "lowering" layer ${layer})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${layer})
endforeach()
# A precompiled header would keep a launcher such as ccache from caching.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  target_precompile_headers(widen_generator_archive PRIVATE <Halide.h>)
endif()
add_library(widen_compiler INTERFACE)
target_link_libraries(widen_compiler INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,widen_generator_archive>")

# The same, and kernels on the spot. Only those need the whole runtime, for its GPU drivers.
add_library(widen_generators STATIC compiler/jit.cpp)
target_link_libraries(widen_generators PUBLIC widen_compiler widen_runtime)
