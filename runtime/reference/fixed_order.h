// The order in which a line is reduced.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace widen::reference {

inline constexpr int64_t kRadix = 16;  // stated apart from the kernels, so that it checks them

// Reduces the `span` elements from `first` on, as 16 parts taken in order. The parts of a block of
// 256 are its lanes, which interleave; those of anything larger are its consecutive sixteenths.
template <typename Acc, typename Take, typename Merge>
Acc reduce_span(int64_t length, const Take &take, const Merge &merge, Acc identity, int64_t first,
                int64_t span) {
  const bool block = span == kRadix * kRadix;
  const int64_t end = std::min(first + span, length);
  const int64_t step = block ? 1 : span / kRadix;
  Acc total = identity;
  for (int64_t start = first; start < end && start < first + kRadix * step; start += step) {
    Acc part = block ? identity : reduce_span<Acc>(length, take, merge, identity, start, step);
    for (int64_t i = start; block && i < end; i += kRadix) part = take(part, i);
    total = merge(total, part);
  }
  return total;
}

// take(lane, i) is the lane with element i taken into it.
template <typename Acc, typename Take, typename Merge = std::plus<Acc>>
Acc in_fixed_order(int64_t length, const Take &take, const Merge &merge = {}, Acc identity = 0) {
  int64_t span = kRadix * kRadix;
  while (span < length) span *= kRadix;
  return reduce_span<Acc>(length, take, merge, identity, 0, span);
}

}  // namespace widen::reference
