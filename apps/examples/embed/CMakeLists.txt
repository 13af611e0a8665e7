cmake_minimum_required(VERSION 3.20)
project(Embed CXX)

if(NOT COMMAND widen_add_kernel)
  find_package(Widen 0.1 REQUIRED)
endif()
find_package(nlohmann_json 3.10 REQUIRED)

set(dense "c=f32 bias=f32 activation=any a-layout=mk")
widen_add_kernel(minilm ${EMBED_TARGETS} KERNELS
  "gemm_f32: gemm a=f32 b=f32 b-layout=packed ${dense}"
  "gemm_bf16: gemm a=bf16 b=bf16 b-layout=packed ${dense}"
  "gemm_int8: gemm a=u8 b=i8 out=f32 b-layout=packed a-zero a-scale=f32 b-scale=f32 ${dense}"
  "attend: attention q=f32"
  "layer_norm: norm op=layer in=f32 weight=f32 bias=f32"
  "to_bf16: cast in=f32 out=bf16"
  "to_i8: cast in=f32 out=i8"
  "to_u8: cast in=f32 out=u8"
  "sum_of: reduce op=sum in=f32"
  "sumsq_of: reduce op=sumsq in=f32"
  "min_of: reduce op=min in=f32"
  "max_of: reduce op=max in=f32")

add_executable(embed main.cpp)
target_compile_features(embed PRIVATE cxx_std_17)
target_compile_options(embed PRIVATE -O3 -ffp-contract=off)
target_link_libraries(embed PRIVATE minilm nlohmann_json::nlohmann_json)
