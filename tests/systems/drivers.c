/* Prints what a cast of 1 to f16 gives on CUDA and on Vulkan, or why it gives nothing. */
#include <stdio.h>

#include "first.h"
#include "second.h"

int main(void) {
  for (widen_target target = WIDEN_TARGET_CUDA; target <= WIDEN_TARGET_VULKAN; ++target) {
    const float one = 1;
    uint16_t half = 0;
    const widen_context context = {.struct_size = sizeof(context), .target = target};
    const widen_cast_args args = {.struct_size = sizeof(args),
                                  .context = &context,
                                  .in = WIDEN_DENSE(&one, WIDEN_F32, 1),
                                  .out = WIDEN_DENSE(&half, WIDEN_F16, 1)};
    widen_error error;
    if ((target == WIDEN_TARGET_CUDA ? first : second)(&args, &error) == WIDEN_OK) {
      printf("%04x\n", half);
    } else {
      puts(error.message);
    }
  }
  widen_vulkan_release(NULL);
  return 0;
}
