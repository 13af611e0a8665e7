add_library(widen_rotary STATIC rotary.cpp)
