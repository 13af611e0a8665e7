# Loaded by llm_bench.py.
add_library(widen_llm_bench MODULE EXCLUDE_FROM_ALL calls.cpp)
target_link_libraries(widen_llm_bench PRIVATE llm_model)
