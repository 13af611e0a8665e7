# Link widen_runtime or widen beside it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_check STATIC ${sources})
target_link_libraries(widen_check PUBLIC widen_files)
target_compile_options(widen_check PRIVATE -O1)
set_source_files_properties(exact_sum.cpp PROPERTIES COMPILE_OPTIONS -O2)
