# Loaded by module.py.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_bench MODULE EXCLUDE_FROM_ALL ${sources} ../../generators/ops/spec_parser.cpp)
target_link_libraries(widen_bench PRIVATE widen)
add_subdirectory(llm)
