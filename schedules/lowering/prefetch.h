// Software prefetch. Halide's own directive gives the non-temporal hint, which is slower than no
// prefetch at all.
#pragma once

#include <string>

#include "Halide.h"
#include "schedules/lowering/cache.h"

namespace widen {

inline constexpr int kCacheLineBytes = 64;

// For lowered code: `value`, after asking for the byte at the i64 `offset` in the buffer `input`.
Halide::Expr with_prefetch(const Halide::Expr &value, const std::string &input,
                           const Halide::Expr &offset, Cache into = Cache::kL2);

// Before each vector load from the buffer named `input`, asks for its cache lines `bytes` further
// on. These are only hints, so they may lie outside the buffer. Add this pass last.
void prefetch_ahead(Halide::Pipeline pipeline, const std::string &input, int bytes);

}  // namespace widen
