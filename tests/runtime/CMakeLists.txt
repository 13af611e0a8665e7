file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(widen_runtime_tests ${sources} ${PROJECT_SOURCE_DIR}/generators/ops/spec_parser.cpp)
target_link_libraries(widen_runtime_tests PRIVATE widen_kernel_tests widen_test_support)

if(CMAKE_CROSSCOMPILING)
  widen_add_test(runtime "*" widen_runtime_tests)
  return()
endif()

# The tests of ../kernels run natively in widen_generator_tests. Only they end in a target's name.
widen_add_test(runtime "-Catalogue.*:Conversion.*:*/reference:*/${WIDEN_FAMILY}_*"
  widen_runtime_tests)
widen_add_test(catalogue "Catalogue.*" widen_runtime_tests)
set_tests_properties(catalogue PROPERTIES COST 100)

# CTest counts a run as passed whatever it skips, so these show which instruction sets the others reached.
if(WIDEN_FAMILY STREQUAL "x86")
  foreach(set avx2 avx512 avx512_vnni avx512_dot)
    widen_add_test(native.x86_${set} "Invariance.EveryMachine*/x86_${set}" widen_runtime_tests)
  endforeach()
  set(filter "Dispatch.*:Invariance.EveryMachine*:Cast.*:KnownFault.P*")
  widen_add_emulated_test(qemu-x86_64 Haswell x86-avx2 ${filter} $<TARGET_FILE:widen_runtime_tests>)
  set_property(TEST emulated.Haswell APPEND PROPERTY ENVIRONMENT WIDEN_READABLE_GUARD=1)
  widen_add_emulated_test(qemu-x86_64 Nehalem reference ${filter} $<TARGET_FILE:widen_runtime_tests>)
endif()
