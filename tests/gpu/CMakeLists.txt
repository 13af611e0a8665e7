# Stands in for NVIDIA's driver, and can run kernels in an emulator.
file(GLOB sources CONFIGURE_DEPENDS stand_in/*.c stand_in/*.cpp)
add_library(widen_cuda_stand_in SHARED ${sources})
set_source_files_properties(stand_in/arithmetic.cpp stand_in/block.cpp stand_in/emulator.cpp
  stand_in/warp.cpp
  PROPERTIES COMPILE_OPTIONS -O2)
set(stand_in ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
set_target_properties(widen_cuda_stand_in PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${stand_in})
file(MAKE_DIRECTORY ${stand_in})
file(CREATE_LINK libcuda.so.1 ${stand_in}/libcublas.so.13 SYMBOLIC)

add_executable(widen_gpu_tests gpu_test.cpp vulkan_failure_test.cpp)
target_link_libraries(widen_gpu_tests PRIVATE widen_test_support widen_generators)
target_compile_definitions(widen_gpu_tests PRIVATE WIDEN_SPECS="${CMAKE_CURRENT_SOURCE_DIR}/specs.txt")
set_target_properties(widen_device_gpu PROPERTIES EXCLUDE_FROM_ALL OFF)

set(tools WIDEN=$<TARGET_FILE:widen_cli> WIDEN_GEN=$<TARGET_FILE:widen_gen>
  STAND_IN=${stand_in} WIDEN_DEVICE=$<TARGET_FILE:widen_device_gpu>
  WIDEN_OBJECTS=$<TARGET_PROPERTY:widen_device_gpu,BINARY_DIR>
  WIDEN_CATALOGUE_TOOL=$<TARGET_FILE:widen_catalogue_tool>)
foreach(subject banks code commands emulator libraries)
  widen_add_pytest(gpu.${subject} test_${subject}.py ${tools})
endforeach()

# The emulator and the kernels could share a mistake, which NVIDIA's own layouts would show.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
file(GLOB cute ${Python3_SITELIB}/cutlass_library/source/include)
file(GLOB cuda_headers ${Python3_SITELIB}/nvidia/cuda_*/include)
if(cute)
  add_executable(widen_cute_layouts cute_layouts.cpp)
  target_include_directories(widen_cute_layouts SYSTEM PRIVATE ${cute} ${cuda_headers})
  add_test(NAME cuda.fragments COMMAND widen_cute_layouts)
  # Each of 32 lanes has 28 elements for four sign pairs, 16 for f16 and bf16, and 10 for tf32.
  set_tests_properties(cuda.fragments PROPERTIES PASS_REGULAR_EXPRESSION "^4928 0\n")
else()
  widen_add_skipped_test(cuda.fragments "needs the wheels of scripts/requirements-cuda.txt")
endif()

# These take the arguments of widen_add_test.
function(add_vulkan_test name)
  widen_add_test(vulkan.${name} ${ARGN})
  # The loader says which layers it inserted, and the validation layer prints what it finds.
  set_tests_properties(vulkan.${name} PROPERTIES
    ENVIRONMENT "WIDEN_TEST_GPU=vulkan;VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation;VK_LOADER_DEBUG=layer"
    PASS_REGULAR_EXPRESSION "Insert instance layer \"?VK_LAYER_KHRONOS_validation.*  PASSED  "
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning|Performance)|  FAILED  ")
endfunction()
function(add_emulated_cuda_test name)
  widen_add_test(cuda.emulated.${name} ${ARGN})
  set_tests_properties(cuda.emulated.${name} PROPERTIES
    ENVIRONMENT "WIDEN_TEST_GPU=cuda;LD_LIBRARY_PATH=${stand_in};STAND_IN_EMULATES=1")
endfunction()

# The cases of ../kernels, but those about the CPU's threads and scratch.
string(JOIN : cases Cast.* Epilogue.* Invariance.* KnownFault.* Packed.* Path.* Reduction.*
  Process.CallersShareNoScratch/* Process.TheCallersFloatMode*)
add_vulkan_test(cases ${cases} widen_generator_tests)
add_vulkan_test(models Activation.*:Attention.*:Blocks.*:Rows.* widen_generator_tests)
add_vulkan_test(conversions Conversion.* widen_generator_tests)
add_vulkan_test(layouts ReduceLayout.* widen_reduce_tests)
add_vulkan_test(specs Gpu*:VulkanOn*:VulkanMemory* widen_gpu_tests)
# Each of these must be the first to open the device.
add_vulkan_test(full FullVulkanDevice.* widen_gpu_tests)
add_vulkan_test(features PoorVulkanDevice.* widen_gpu_tests)
add_vulkan_test(storage VulkanDeviceWithoutNarrowStorage.* widen_gpu_tests)
add_vulkan_test(rounding VulkanDeviceWithRoundingModes.* widen_gpu_tests)
if(WIDEN_FAMILY STREQUAL "x86")
  add_vulkan_test(flushing FlushingVulkanDevice.* widen_gpu_tests)
endif()
add_emulated_cuda_test(specs Gpu*:Cuda* widen_gpu_tests)
add_emulated_cuda_test(cases Activation.*:Attention.*:Blocks.*:Rows.* widen_generator_tests)
set_tests_properties(vulkan.cases vulkan.specs PROPERTIES LABELS long)
