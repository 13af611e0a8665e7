// The yardstick for reductions: how fast the same threads can merely read the same bytes.
#pragma once

#include <cstdint>

#include "runtime/include/widen_types.h"

namespace widen {

// Each thread reads one stretch, in order, with the widest vectors that the CPU has. `context`
// must come from widen_context_create. Returns the OR of all the bytes.
uint8_t streaming_read(const widen_context &context, const void *data, int64_t bytes);

}  // namespace widen
