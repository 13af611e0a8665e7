# Loaded by gemm_bench.py.
add_library(widen_gemm_bench MODULE EXCLUDE_FROM_ALL module.cpp)
target_link_libraries(widen_gemm_bench PRIVATE widen_streaming_read widen_runtime)
target_link_options(widen_gemm_bench PRIVATE LINKER:--undefined=widen_context_create)
