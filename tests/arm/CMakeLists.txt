# Cross-builds the tests that need no Halide, with part of the catalogue, and runs them under qemu.
if(NOT WIDEN_FAMILY STREQUAL "x86")
  return()
endif()

find_program(cross_compiler aarch64-linux-gnu-g++ NO_CACHE)
if(NOT cross_compiler)
  widen_add_skipped_test(arm "needs the package g++-aarch64-linux-gnu")
  return()
endif()

# Enough to reach every schedule, every byte multiply, and the cases of tests/kernels.
set(subset
  "^gemm a=(f32|f16|bf16|i8|u8) b=[a-z0-9]+( order=any)?$"
  "^gemm a=f32 .*bias"
  "^gemm a=u8 .*out-zero"
  "^cast"
  "^reduce op=(sum|argmax) in=(f32|bf16|i8)$"
  "^reduce op=(sumsq|min|prod) in=f16$"
  "^reduce op=(cumsum|max) in=f32$")
list(JOIN subset "|" subset)
set(WIDEN_ARM_TEST_FILTER "${subset}" CACHE STRING "The catalogue's specs in the emulated ARM tests")

include(ExternalProject)
set(arm_build ${PROJECT_BINARY_DIR}/arm)
ExternalProject_Add(widen_arm
  SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${arm_build} DEPENDS widen_catalogue_tool
  CMAKE_ARGS --toolchain ${PROJECT_SOURCE_DIR}/cmake/aarch64-linux-gnu.cmake
             -DCMAKE_INSTALL_PREFIX=<INSTALL_DIR>
             -DWIDEN_CATALOGUE_TOOL=$<TARGET_FILE:widen_catalogue_tool>
             -DWIDEN_CATALOGUE_FILTER=${WIDEN_ARM_TEST_FILTER} -DWIDEN_WERROR=${WIDEN_WERROR}
             -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
             -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}
  BUILD_ALWAYS ON USES_TERMINAL_BUILD ON INSTALL_COMMAND "")

# The first CPU runs arm-neon alone. The second runs what the first cannot.
set(program ${arm_build}/bin/widen_runtime_tests)
widen_add_emulated_test(qemu-aarch64 cortex-a53 arm-neon "*" ${program})
widen_add_emulated_test(qemu-aarch64 neoverse-n1 arm-neon-dot
  "*arm_neon_dot:Dispatch.*:Conversion.*" ${program})
set_tests_properties(emulated.cortex-a53 emulated.neoverse-n1 PROPERTIES
  FIXTURES_REQUIRED packed_weights COST 100)

widen_add_binary_tests(arm ${arm_build}/lib/libwiden.a)
