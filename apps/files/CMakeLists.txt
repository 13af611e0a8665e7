find_package(nlohmann_json 3.10 REQUIRED)

# Link widen_runtime or widen beside it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_files STATIC ${sources})
target_link_libraries(widen_files PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(widen_files PRIVATE -O1)
# Optimizing the JSON library would triple the build time, to read one header sooner.
set_source_files_properties(safetensors.cpp PROPERTIES COMPILE_OPTIONS -O0)
