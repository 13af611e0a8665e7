// Seeded memory layouts: dense, transposed, padded, stepped, reversed and repeating.
#pragma once

#include <optional>

#include "apps/harness/random.h"
#include "apps/harness/tensor.h"

namespace widen::harness {

// An input may have zero strides. No two elements of an output share memory.
enum class Role { kInput, kOutput };

// `unit_axis`, if given, gets stride 1. It counts from the end: -1 is the last axis. A block format
// needs one.
Tensor draw_layout(Random &random, widen_type type, const Shape &shape, Role role,
                   std::optional<int> unit_axis = std::nullopt);

}  // namespace widen::harness
