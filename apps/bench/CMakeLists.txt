# Loaded by kernels.py. It also brings the catalogue's GEMM and reductions.
add_library(widen_bench MODULE EXCLUDE_FROM_ALL loops.cpp)
target_compile_options(widen_bench PRIVATE -O3)
target_link_libraries(widen_bench PRIVATE widen)
target_link_options(widen_bench PRIVATE LINKER:-u,widen_gemm,-u,widen_reduce,-u,widen_context_create)
