find_package(CLI11 2.1 REQUIRED)

# The time goes into the libraries, so optimizing the command line would only slow the build.
add_compile_options(-O0)
# CLI11's templates take seconds in each file that uses them.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

set(base_sources gen_command.cpp numbers.cpp options.cpp program.cpp targets_command.cpp)
add_library(widen_cli_base OBJECT ${base_sources})
target_link_libraries(widen_cli_base PUBLIC CLI11::CLI11)
target_compile_definitions(widen_cli_base PRIVATE WIDEN_VERSION="${PROJECT_VERSION}")

# `widen gen` alone, which need not wait for the catalogue.
add_executable(widen_gen gen_main.cpp)
target_link_libraries(widen_gen PRIVATE
  widen_cli_base
  widen_tune
  widen_generators
  widen_harness
  widen_runtime)
set_target_properties(widen_gen PROPERTIES OUTPUT_NAME widen-gen EXPORT_NAME gen)
add_executable(Widen::gen ALIAS widen_gen)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${base_sources} gen_main.cpp)
add_executable(widen_cli ${sources})
# With libcsv in it, an installation or a wheel needs no such package.
target_link_libraries(widen_cli PRIVATE
  widen_cli_base
  widen_exact
  widen_tune
  widen_files
  widen_generators
  widen_harness
  widen
  -l:libcsv.a)
set_target_properties(widen_cli PROPERTIES OUTPUT_NAME widen EXPORT_NAME cli)
add_executable(Widen::cli ALIAS widen_cli)
