# For a system other than Linux, Widen offers only widen_add_kernel. That runs the generator while
# the project is configured, so it is built here and now, with this machine's own compiler.
set(host ${PROJECT_BINARY_DIR}/host)
set(native ${CMAKE_COMMAND} -E env --unset=CC --unset=CXX --unset=CFLAGS --unset=CXXFLAGS
  --unset=LDFLAGS --unset=CMAKE_TOOLCHAIN_FILE ${CMAKE_COMMAND})
message(STATUS "Building Widen's generator for this machine")
execute_process(COMMAND ${native} -S ${PROJECT_SOURCE_DIR} -B ${host} -G ${CMAKE_GENERATOR}
  -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DWIDEN_TESTS=OFF -DWIDEN_EMBEDDED=ON
  -DHalide_DIR=${Halide_DIR} -DHalideHelpers_DIR=${HalideHelpers_DIR}
  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
execute_process(COMMAND ${native} --build ${host} --target widen_gen --parallel ${cores}
  COMMAND_ERROR_IS_FATAL ANY)
add_executable(Widen::gen IMPORTED GLOBAL)
set_target_properties(Widen::gen PROPERTIES IMPORTED_LOCATION ${host}/bin/widen-gen)
