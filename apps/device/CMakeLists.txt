# The catalogue with the commands that verify and time it, and no Halide.
find_package(CLI11 2.1 REQUIRED)

set(shared numbers.cpp options.cpp program.cpp targets_command.cpp verify_command.cpp)
list(TRANSFORM shared PREPEND ../widen/)
add_executable(widen_device main.cpp time_command.cpp ${shared} ../../generators/spec_parser.cpp)
target_link_libraries(widen_device PRIVATE CLI11::CLI11 widen_verify widen)
target_compile_definitions(widen_device PRIVATE WIDEN_VERSION="${PROJECT_VERSION}")
target_compile_options(widen_device PRIVATE -O0)
set_target_properties(widen_device PROPERTIES OUTPUT_NAME widen-device)

if(CMAKE_CROSSCOMPILING)
  # CLI11 is then compiled once.
  set_target_properties(widen_device PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
else()
  # `widen` does all that it does.
  set_target_properties(widen_device PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
endif()
