# Cross-builds the tests that need no Halide, with their own catalogue, and runs them under qemu.
if(NOT WIDEN_FAMILY STREQUAL "x86")
  return()
endif()

find_program(cross_compiler aarch64-linux-gnu-g++ NO_CACHE)
if(NOT cross_compiler)
  widen_add_skipped_test(arm "needs the package g++-aarch64-linux-gnu")
  return()
endif()

file(STRINGS catalogue.txt specs REGEX "^[a-z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS catalogue.txt)
if(NOT WIDEN_ALL_TESTS)
  list(FILTER specs INCLUDE REGEX "b=f32 order|^gemm a=(.8 b=i8|bf16 b=bf16)$|q4_k|iq4|^cast|^softmax|layer|mask|^reduce.*=f32$")
endif()
list(JOIN specs "\n" specs)
file(CONFIGURE OUTPUT catalogue.txt CONTENT "${specs}\n")

include(ExternalProject)
set(arm_build ${PROJECT_BINARY_DIR}/arm)
ExternalProject_Add(widen_arm
  SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${arm_build} DEPENDS widen_catalogue_tool
  CMAKE_ARGS --toolchain ${PROJECT_SOURCE_DIR}/cmake/aarch64-linux-gnu.cmake
             -DCMAKE_INSTALL_PREFIX=<INSTALL_DIR>
             -DWIDEN_CATALOGUE_TOOL=$<TARGET_FILE:widen_catalogue_tool>
             -DWIDEN_CATALOGUE_FILE=${CMAKE_CURRENT_BINARY_DIR}/catalogue.txt
             -DWIDEN_WERROR=${WIDEN_WERROR}
             -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
             -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}
  BUILD_ALWAYS ON USES_TERMINAL_BUILD ON INSTALL_COMMAND "")

# The first CPU runs arm-neon alone. The second runs arm-neon-dot, and the tests that take both
# instruction sets at once. The third runs arm-neon-i8mm.
set(program ${arm_build}/bin/widen_runtime_tests)
set(left_out "-Conversion.*:Catalogue.*")
if(NOT WIDEN_ALL_TESTS)
  string(APPEND left_out ":*/reference")
endif()
widen_add_emulated_test(qemu-aarch64 cortex-a53 arm-neon ${left_out} ${program})
widen_add_emulated_test(qemu-aarch64 neoverse-n1 arm-neon-dot
  "*arm_neon_dot:Dispatch.*:Conversion.*:Catalogue.*" ${program})
widen_add_emulated_test(qemu-aarch64 max arm-neon-i8mm
  "*arm_neon_i8mm:Dispatch.*-Catalogue.*reduce*:Catalogue.*cast*" ${program})
set_tests_properties(emulated.cortex-a53 emulated.neoverse-n1 emulated.max PROPERTIES
  FIXTURES_REQUIRED packed_weights COST 100)

find_program(qemu qemu-aarch64 NO_CACHE)
if(qemu)
  set(device ${qemu} -cpu neoverse-n1 ${arm_build}/bin/widen-device)
  add_test(NAME device.verify COMMAND ${device} verify gemm a=i8 b=i8 --cases 5)
  add_test(NAME device.time COMMAND ${device} time in=i32 out=bf16 --size 8)
  set_tests_properties(device.verify PROPERTIES PASS_REGULAR_EXPRESSION "\n2 passed, 0 failed")
  set_tests_properties(device.time PROPERTIES
    PASS_REGULAR_EXPRESSION "^target arm-neon-dot\n.* GB/s .* cast in=i32 out=bf16")
endif()

widen_add_binary_tests(arm ${arm_build}/lib/libwiden.a)
set_tests_properties(link.arm PROPERTIES LABELS long)
