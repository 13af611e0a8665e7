# These run on the build of llama.cpp that scripts/build-llama makes beside its source.
cmake_path(GET WIDEN_LLAMA_CPP PARENT_PATH llama)
if(NOT TARGET widen_ggml OR NOT EXISTS ${llama}/bin/libggml.so)
  widen_add_skipped_test(ggml "needs ggml, from: scripts/build-llama ggml")
  return()
endif()
include_directories(SYSTEM ${WIDEN_LLAMA_CPP}/include ${WIDEN_LLAMA_CPP}/ggml/include
  ${WIDEN_LLAMA_CPP}/ggml/src)
link_directories(${llama}/bin)

add_executable(widen_ggml_tests attention_test.cpp product_test.cpp rows_test.cpp)
target_compile_definitions(widen_ggml_tests PRIVATE WIDEN_GGML_BACKEND="$<TARGET_FILE:widen_ggml>")
target_link_libraries(widen_ggml_tests PRIVATE ggml ggml-base ggml-cpu GTest::gtest_main)
add_dependencies(widen_ggml_tests widen_ggml)
widen_add_test(ggml.graphs "*" widen_ggml_tests)
widen_add_pytest(ggml.loading test_loading.py BACKEND=$<TARGET_FILE:widen_ggml> LLAMA=${llama})

# For `make test-llama`.
add_executable(widen_llama_logits EXCLUDE_FROM_ALL llama/logits.cpp)
target_link_libraries(widen_llama_logits PRIVATE llama ggml ggml-base)
