// A quick look at floats as they are stored.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "runtime/tables/types.h"

namespace widen {

template <typename Bits>
Bits largest_magnitude(const char *first, int64_t count, int64_t stride) {
  Bits largest = 0;
  const auto take = [&](int64_t at) {
    Bits bits = 0;
    memcpy(&bits, first + at * static_cast<int64_t>(sizeof(Bits)), sizeof(Bits));
    largest = std::max<Bits>(largest, bits & std::numeric_limits<Bits>::max());
  };
  // The compiler makes vectors of so fixed a loop.
  constexpr int64_t kRun = 32;
  int64_t done = 0;
  for (; stride == 1 && done + kRun <= count; done += kRun) {
    for (int64_t at = 0; at < kRun; ++at) take(done + at);
  }
  for (; done < count; ++done) take(done * stride);
  return largest;
}

// Whether the bits of any of these floats, but for its sign, reach those of `least`.
inline bool any_reaches(widen_type type, const void *data, int64_t count, int64_t stride,
                        int64_t least) {
  const auto *first = static_cast<const char *>(data);
  switch (info(type).bytes()) {
    case 1: return largest_magnitude<int8_t>(first, count, stride) >= least;
    case 2: return largest_magnitude<int16_t>(first, count, stride) >= least;
    case 4: return largest_magnitude<int32_t>(first, count, stride) >= least;
    default: return largest_magnitude<int64_t>(first, count, stride) >= least;
  }
}

}  // namespace widen
