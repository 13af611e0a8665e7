// Comparing results. Any NaN equals any NaN; otherwise every bit counts, the sign of zero included.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "apps/harness/tensor.h"

namespace widen::harness {

// The tolerance of an element that may be anything, since its computation may leave the range.
inline constexpr double kAnyValue = -1;

inline constexpr double kF32Spacing = 0x1p-23;  // at 1
// One rounding of an f32 this large loses as much as flushing a subnormal does.
inline constexpr double kF32Floor = 0x1p-102;

// At least the distance from `value` to its neighbours in `type`.
double spacing(const TypeInfo &type, double value);

// Describes the first element that differs, and counts them all. Empty if none does. The layouts
// may differ. With `tolerances`, one for each element, values may lie that far apart.
std::string difference(const Tensor &got, const Tensor &expected,
                       const std::vector<double> &tolerances = {});

// Extends a hash, to compare results between machines.
uint64_t digest(const Tensor &tensor, uint64_t so_far);

}  // namespace widen::harness
