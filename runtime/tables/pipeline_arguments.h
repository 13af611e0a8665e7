// The form in which a compiled pipeline takes its arguments.
#pragma once

#include <cstdint>

namespace widen {

inline constexpr int64_t kScratchAlignment = 64;

// These two have the layout of halide_dimension_t and halide_buffer_t, which the generator checks.
// With them the runtime compiles without Halide's headers.
struct Dimension {
  int32_t min, extent, stride;
  uint32_t flags;
};
struct Buffer {
  uint64_t device;
  const void *device_interface;
  uintptr_t host;
  uint64_t flags;
  uint32_t type;
  int32_t dimensions;
  Dimension *dim;
  void *padding;
};

// Where a pipeline finds its working memory. It sets `short_of_room` and skips the work if it
// would need more than `bytes`.
struct PipelineScratch {
  char *data;
  int64_t bytes;
  int64_t short_of_room;
  // A pipeline with the bf16 dot instruction sets this for each of A and B that it packs.
  int64_t least_exponent[2];
};

}  // namespace widen
