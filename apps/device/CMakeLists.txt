# The catalogue with the commands that verify and time it, and no Halide.
find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(shared numbers.cpp options.cpp program.cpp targets_command.cpp verify_command.cpp)
list(TRANSFORM shared PREPEND ../widen/)
add_library(widen_device_commands OBJECT ${sources} ${shared} ../../generators/ops/spec_parser.cpp)
target_link_libraries(widen_device_commands PUBLIC CLI11::CLI11 nlohmann_json::nlohmann_json widen_harness)
target_compile_definitions(widen_device_commands PRIVATE WIDEN_VERSION="${PROJECT_VERSION}")
target_compile_options(widen_device_commands PRIVATE -O0)
# CLI11 is then compiled once.
set_target_properties(widen_device_commands PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXCLUDE_FROM_ALL ON)

add_executable(widen_device)
target_link_libraries(widen_device PRIVATE widen_device_commands widen_harness widen)
set_target_properties(widen_device PROPERTIES OUTPUT_NAME widen-device)
if(CMAKE_CROSSCOMPILING)
  return()
endif()
set_target_properties(widen_device_commands PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# `widen` does all that it does.
set_target_properties(widen_device PROPERTIES EXCLUDE_FROM_ALL ON)

# The same for GPU machines, with a catalogue of its own. It must be able to load a driver, so only
# the C library is linked dynamically.
set(catalogue_targets cuda,vulkan)
if(WIDEN_NATIVE)
  # A sample, for `make test`.
  list(FILTER WIDEN_CATALOGUE INCLUDE REGEX
    "^gemm a=(f32 b=f32|bf16 b=bf16) order|^gemm a=u8 b=i8$|q4_k|softmax|layer|f32 mask=f|out=(f16|q8_0)$|(mean|argmax|cumsum|max) in=f32$")
endif()
widen_add_catalogue_objects(${CMAKE_CURRENT_BINARY_DIR})
widen_add_catalogue_table(table.cpp ${WIDEN_CATALOGUE})
add_executable(widen_device_gpu EXCLUDE_FROM_ALL table.cpp ${catalogue_objects})
target_link_libraries(widen_device_gpu PRIVATE widen_device_commands widen_harness widen_runtime)
target_link_options(widen_device_gpu PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(widen_device_gpu PROPERTIES
  OUTPUT_NAME widen-device-gpu EXPORT_COMPILE_COMMANDS OFF)
