add_executable(widen_gpu_tests gpu_test.cpp)
target_link_libraries(widen_gpu_tests PRIVATE widen_test_support widen_generators)

find_program(ptxas ptxas NO_CACHE)
if(ptxas)
  widen_add_test(cuda.assembly "*.CudaAssembles*" widen_gpu_tests)
else()
  widen_add_skipped_test(cuda.assembly "needs ptxas, from the CUDA toolkit")
endif()
widen_add_test(cuda.device "*.OnAnNvidiaGpu*" widen_gpu_tests)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME gpu.libraries COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider
  ${CMAKE_CURRENT_SOURCE_DIR}/test_libraries.py)
set_tests_properties(gpu.libraries PROPERTIES ENVIRONMENT "WIDEN_GEN=$<TARGET_FILE:widen_gen>")

widen_add_test(vulkan.spirv "*.VulkanCodeIsValid*" widen_gpu_tests)
# The loader says which layers it inserted, and the validation layer prints what it finds.
widen_add_test(vulkan "*.VulkanMeets*:VulkanMemory.*" widen_gpu_tests)
set_tests_properties(vulkan PROPERTIES
  ENVIRONMENT "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation;VK_LOADER_DEBUG=layer"
  PASS_REGULAR_EXPRESSION "Insert instance layer \"?VK_LAYER_KHRONOS_validation.*  PASSED  "
  FAIL_REGULAR_EXPRESSION "Validation (Error|Warning|Performance)|  FAILED  ")
