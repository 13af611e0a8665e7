// What the runtime needs of a GPU's API. Each driver opens its system library on first use.
#pragma once

#include <cstddef>

#include "runtime/tables/gpu_program.h"

namespace widen::gpu {

// Where the work of one call goes, in order.
struct Queue {
  int32_t gpu;
  void *stream;
  void *device;  // the rest is the driver's
  int64_t state;
};

// Libraries of different releases share one Vulkan driver, so this layout is frozen.
struct Driver {
  uint32_t max_blocks[3];  // of one launch
  int64_t max_extent;
  // If this succeeds, close() must follow on the same thread.
  widen_status (*open)(Queue &, widen_error *);
  void (*close)(Queue &);
  widen_status (*allocate)(Queue &, size_t bytes, void **memory, widen_error *);
  void (*release)(Queue &, void *memory);
  // Both return when the host's memory is no longer needed.
  widen_status (*upload)(Queue &, void *to, const void *from, size_t bytes, widen_error *);
  widen_status (*download)(Queue &, void *to, const void *from, size_t bytes, widen_error *);
  // The program's parameters are offsets into `arguments`.
  widen_status (*launch)(Queue &, const Program &, char *arguments, const uint32_t *blocks,
                         widen_error *);
};

// Device memory for the temporaries of a call, in the order in which it asks for them.
struct Temporaries {
  struct {
    void *memory;
    int64_t bytes;
  } blocks[kMaxTensors] = {};

  void release(const Driver &driver, Queue &queue) const {
    for (const auto &block : blocks) {
      if (block.memory != nullptr) driver.release(queue, block.memory);
    }
  }
};

// While a timer has set this, calls leave their temporaries to the next, so that it does not
// measure the driver's allocator.
extern Temporaries *kept_temporaries;

// Driver::open, whose message says only what is needed, with a whole message.
widen_status open_queue(const Driver &driver, widen_target target, Queue &queue,
                        widen_error *error);

}  // namespace widen::gpu
