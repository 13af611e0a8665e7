# Widen's own C++ again, under sanitizers. The tests' objects and the kernels are the usual ones:
# Halide's code cannot be instrumented, and the tests put guard pages around what it may touch.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  return()
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS ${root}/runtime/*.cpp)

# Defines widen_${name}_runtime, whose objects take the place of libwiden.a's, and widen_${name}_tests.
function(widen_add_sanitized name sanitizers)
  set(flags -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  add_library(widen_${name}_runtime OBJECT ${runtime_sources})
  target_compile_options(widen_${name}_runtime PRIVATE ${WIDEN_RUNTIME_OPTIONS} -O1 PUBLIC -g1 ${flags})
  # Only if they are linked statically do ASan and UBSan write to the same log.
  target_link_options(widen_${name}_runtime PUBLIC ${flags} -static-libasan -static-libubsan)

  add_executable(widen_${name}_tests
    $<TARGET_OBJECTS:widen_${name}_runtime> $<TARGET_OBJECTS:widen_runtime_tests>)
  target_link_libraries(widen_${name}_tests PRIVATE
    widen_${name}_runtime widen_kernel_tests widen_test_support)
endfunction()

widen_add_sanitized(address address,undefined)
widen_add_sanitized(thread thread)

# scripts/sanitize runs the slower tests too.
set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/launch)
widen_add_test(sanitize.address "-Catalogue.*:Conversion.*:*/reference:*/*_avx512:*/*_vnni"
  ${launcher} $<TARGET_FILE:widen_address_tests>)
widen_add_test(sanitize.thread "Threads.*:Process.*/x86_avx2:Process.*/arm_neon"
  ${launcher} $<TARGET_FILE:widen_thread_tests>)

# The command line, beside the usual one so that it finds the same runtime for `gen`.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/apps/files/*.cpp ${root}/apps/harness/*.cpp
  ${root}/apps/tune/*.cpp ${root}/apps/widen/*.cpp)
list(FILTER sources EXCLUDE REGEX "/gen_main\\.cpp$")
list(APPEND sources ${root}/generators/compiler/jit.cpp
  ${root}/generators/compiler/output_files.cpp ${root}/generators/compiler/process.cpp)
add_executable(widen_address_cli EXCLUDE_FROM_ALL ${sources} $<TARGET_OBJECTS:widen_generator_archive>)
target_compile_definitions(widen_address_cli PRIVATE WIDEN_VERSION="${PROJECT_VERSION}")
target_link_libraries(widen_address_cli PRIVATE widen_address_runtime widen widen_fingerprint Halide::Halide csv zip)
