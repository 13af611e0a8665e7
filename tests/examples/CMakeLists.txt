widen_add_pytest(example.embed test_embed.py
  WIDEN=$<TARGET_FILE:widen_cli> EMBED=$<TARGET_FILE:embed>)
set_property(TEST example.embed PROPERTY ENVIRONMENT_MODIFICATION
  PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/apps/examples/embed)

widen_add_pytest(example.llm test_llm.py WIDEN=$<TARGET_FILE:widen_cli> LLM=$<TARGET_FILE:widen_llm>
  STAND_IN=$<TARGET_FILE_DIR:widen_cuda_stand_in>)
set_property(TEST example.llm PROPERTY ENVIRONMENT_MODIFICATION
  PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/apps/examples/llm
  PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/tests/cli)

add_executable(widen_rotary_tests rotary_test.cpp)
target_link_libraries(widen_rotary_tests PRIVATE llm_model GTest::gtest_main)
widen_add_test(example.rotary "*" widen_rotary_tests)
