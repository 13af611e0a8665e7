find_package(Python3 REQUIRED COMPONENTS Interpreter)

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM stem)
  string(REPLACE "test_" "cli." name ${stem})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${module})
  # pytest succeeds when it skips every test, which CTest should not report as a pass.
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "WIDEN=$<TARGET_FILE:widen_cli>"
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()
