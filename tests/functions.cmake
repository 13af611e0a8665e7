# The tests that match a GoogleTest filter run as one process, so that they share the kernels that
# are compiled on the spot. The arguments after the filter are the command.
function(widen_add_test name filter)
  add_test(NAME ${name} COMMAND ${ARGN} --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# Stands for the tests that a missing tool rules out. In CI it fails.
function(widen_add_skipped_test name reason)
  add_test(NAME ${name} COMMAND sh -c "echo '${reason}'; [ -n \"$CI\" ] || exit 77; exit 1")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# Runs a test program on an emulated `cpu`, on which dispatch must pick `level`.
function(widen_add_emulated_test qemu cpu level filter program)
  find_program(path ${qemu} NO_CACHE)
  if(NOT path)
    widen_add_skipped_test(emulated.${cpu} "needs ${qemu}, from the package qemu-user")
    return()
  endif()
  widen_add_test(emulated.${cpu} ${filter} ${path} -cpu ${cpu} ${program})
  set_tests_properties(emulated.${cpu} PROPERTIES
    ENVIRONMENT "WIDEN_TEST_EXPECTED_HOST=${level};WIDEN_TEST_WEIGHTS=${weights_folder}")
endfunction()

# Runs a pytest module. The arguments after it are environment variables, as NAME=VALUE.
function(widen_add_pytest name module)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  cmake_path(ABSOLUTE_PATH module)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${module})
  # pytest succeeds when it skips every test, which CTest should not report as a pass.
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/binaries;WIDEN_NATIVE=${WIDEN_NATIVE};${ARGN}"
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endfunction()

# The tests of tests/binaries, for a CPU family and its libwiden.a. More variables may follow.
function(widen_add_binary_tests family archive)
  foreach(subject link disassembly)
    widen_add_pytest(${subject}.${family} ${PROJECT_SOURCE_DIR}/tests/binaries/test_${subject}.py
      WIDEN_FAMILY=${family} WIDEN_ARCHIVE=${archive} WIDEN_GEN=$<TARGET_FILE:widen_gen> ${ARGN})
  endforeach()
endfunction()
