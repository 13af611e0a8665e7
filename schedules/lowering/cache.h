#pragma once

namespace widen {

// Where a prefetch brings its line, as LLVM numbers it. Rows that lie a power of two apart would
// evict each other from L1.
enum class Cache { kL2 = 2, kL1 = 3 };

}  // namespace widen
