find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)

set(epilogue "c=f32 activation=any gate=f32")
set(kernels
  "to_f16: cast in=f32 out=f16"
  "rms_norm: norm op=rms in=f32 weight=f32"
  "attend: attention q=f32 k=f16"
  "gemm_f32: gemm a=f32 b=f32 a-layout=mk ${epilogue}"
  "from_f32: cast in=f32 out=f32")
foreach(type f16 bf16 q8_0 q4_0 q4_1 q5_0 q5_1 q4_k q5_k q6_k iq4_nl iq4_xs mxfp4 q2_k q3_k)
  set(mode quantize-a)
  if(type MATCHES "f16")
    set(mode "")
  endif()
  list(APPEND kernels "from_${type}: cast in=${type} out=f32"
    "gemm_${type}: gemm a=f32 b=${type} a-layout=mk b-layout=packed ${mode} ${epilogue}")
endforeach()
widen_add_kernel(llm KERNELS ${kernels} TARGETS ${WIDEN_CPU_TARGETS} cuda)

# Of Widen's own code it takes only the reader of tensor files, and the rotary angles.
add_library(llm_model STATIC device.cpp linear.cpp model.cpp model_file.cpp rotary.cpp)
target_link_libraries(llm_model PUBLIC llm widen_files widen_rotary widen_runtime)

add_executable(widen_llm main.cpp tokenizer.cpp)
target_link_libraries(widen_llm PRIVATE llm_model ${PCRE2_LIBRARY})
set_target_properties(widen_llm PROPERTIES OUTPUT_NAME widen-llm)
