add_executable(widen_fuzz_replay parsers.cpp replay.cpp
  ${PROJECT_SOURCE_DIR}/apps/widen/numbers.cpp ${PROJECT_SOURCE_DIR}/apps/widen/shape_list.cpp
  ${PROJECT_SOURCE_DIR}/apps/widen/tune_options.cpp)
target_link_libraries(widen_fuzz_replay PRIVATE widen_tune widen_harness widen_files widen_generators csv)
widen_add_pytest(fuzz_replay test_replay.py WIDEN_REPLAY=$<TARGET_FILE:widen_fuzz_replay>)
