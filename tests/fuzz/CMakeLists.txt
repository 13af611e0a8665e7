add_executable(widen_fuzz_replay parsers.cpp replay.cpp ../../generators/spec_parser.cpp)
target_link_libraries(widen_fuzz_replay PRIVATE widen_files widen_runtime)
widen_add_pytest(fuzz_replay test_replay.py WIDEN_REPLAY=$<TARGET_FILE:widen_fuzz_replay>)
