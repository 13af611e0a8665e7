add_library(widen_streaming_read STATIC streaming_read.cpp)

# Loaded by bench.py.
add_library(widen_reduce_bench MODULE EXCLUDE_FROM_ALL module.cpp)
target_link_libraries(widen_reduce_bench PRIVATE widen_streaming_read widen)
