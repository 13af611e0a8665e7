/* Runs PTX on the CPU, after NVIDIA's "Parallel Thread Execution ISA". It knows the instructions
 * that LLVM gives Widen's kernels, and refuses any other. Safe from many threads. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A kernel may touch only this memory. It starts out as garbage. */
void *emulator_allocate(size_t bytes);
void emulator_release(void *memory);

/* `entry` points at ".entry" in PTX that stays in place. Returns 0, or prints the first fault: an
 * access that is out of bounds or misaligned, a race in shared memory, or a barrier that not all
 * threads reach. With STAND_IN_COUNTS_PASSES set, it prints how shared memory's banks were used. */
int emulator_launch(const char *entry, const unsigned blocks[3], const unsigned threads[3],
                    unsigned shared_bytes, void **parameters);

#ifdef __cplusplus
}
#endif
