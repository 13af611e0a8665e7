# Link widen_runtime or widen beside these. Each file would spend its time in the same headers.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB exact_sources CONFIGURE_DEPENDS exact/*.cpp */oracle.cpp)
list(REMOVE_ITEM sources ${exact_sources})

# Needs no library, so that it cross-compiles.
add_library(widen_harness STATIC ${sources})

if(NOT CMAKE_CROSSCOMPILING)
  add_library(widen_exact STATIC ${exact_sources})
  target_link_libraries(widen_exact PUBLIC widen_files widen_harness)
  set_source_files_properties(exact/exact_sum.cpp PROPERTIES COMPILE_OPTIONS -O2)
endif()
