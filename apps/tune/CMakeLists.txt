find_package(nlohmann_json 3.10 REQUIRED)

# Link widen_generators, and widen_runtime or widen, beside it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_tune STATIC ${sources})
target_link_libraries(widen_tune PRIVATE nlohmann_json::nlohmann_json widen_text_files widen_harness)
set_target_properties(widen_tune PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# The time goes into the kernels, so optimizing the search would only slow the build.
target_compile_options(widen_tune PRIVATE -O0)
# But reading and writing a large tuning file comes out of the budget.
set_source_files_properties(record.cpp tuning_file.cpp PROPERTIES COMPILE_OPTIONS -O1)
