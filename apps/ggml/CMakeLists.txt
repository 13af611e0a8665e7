if(NOT WIDEN_LLAMA_CPP)
  return()
endif()
set(ggml ${WIDEN_LLAMA_CPP}/ggml)
if(NOT EXISTS ${ggml}/src/ggml-backend-impl.h)
  message(FATAL_ERROR "WIDEN_LLAMA_CPP is ${WIDEN_LLAMA_CPP}, which is no checkout of llama.cpp")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ggml}/CMakeLists.txt)
file(STRINGS ${ggml}/CMakeLists.txt version REGEX "^set.GGML_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version . version)

# Where the catalogue has a spec, this is the same one, so that it is compiled once.
set(kernels
  "activate: cast in=f32 out=f32 activation=any gate=f32"
  "softmax: softmax in=f32"
  "rms_norm: norm op=rms in=f32 weight=f32 bias=f32"
  "layer_norm: norm op=layer in=f32 weight=f32 bias=f32"
  "gemm_f32: gemm a=f32 b=f32")
foreach(type f32 f16 bf16)
  list(APPEND kernels "attend_${type}: attention q=f32 k=${type} mask=f32 softcap sinks=f32")
endforeach()
foreach(type f16 bf16 e4m3)
  list(APPEND kernels "gemm_${type}: gemm a=f32 b=${type}" "from_${type}: cast in=${type} out=f32")
endforeach()
foreach(type q8_0 q4_0 q4_1 q5_0 q5_1 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4)
  list(APPEND kernels "gemm_${type}: gemm a=f32 b=${type} quantize-a bias=f32"
    "from_${type}: cast in=${type} out=f32")
endforeach()
foreach(type f16 bf16 q8_0 q4_0)
  list(APPEND kernels "to_${type}: cast in=f32 out=${type}")
endforeach()
widen_add_kernel(ggml_kernels KERNELS ${kernels} TARGETS ${WIDEN_CPU_TARGETS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(widen_ggml MODULE ${sources})
target_include_directories(widen_ggml SYSTEM PRIVATE ${ggml}/include ${ggml}/src)
target_compile_definitions(widen_ggml PRIVATE WIDEN_GGML_VERSION="${version}")
target_link_libraries(widen_ggml PRIVATE ggml_kernels widen_rotary)
# It links no ggml and brings its own libstdc++, so any program can preload it. ggml keeps pointers
# into it, so it is never unloaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(widen_ggml PRIVATE -static-libstdc++ -Wl,--gc-sections,-z,defs,-z,nodelete
  -Xlinker --version-script=${exports})
set_target_properties(widen_ggml PROPERTIES OUTPUT_NAME ggml-widen LINK_DEPENDS ${exports}
  CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
