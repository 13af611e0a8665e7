#include "apps/harness/layouts.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace widen::harness {

Tensor draw_layout(Random &random, widen_type type, const Shape &shape, Role role,
                   std::optional<int> unit_axis) {
  const int rank = static_cast<int>(shape.size());
  const int64_t record = info(type).record_elements;
  const bool irregular = random.one_in(3);

  // From the innermost axis outward.
  std::vector<int> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (rank >= 2 && random.one_in(role == Role::kInput ? 3 : 6)) std::swap(order[0], order[1]);
  if (rank > 2 && irregular) std::swap(order[2], order[random.between(0, rank - 1)]);
  if (unit_axis) std::swap(order[0], *std::find(order.begin(), order.end(), rank + *unit_axis));

  Shape strides(rank);
  int64_t span = 1;
  for (const int axis : order) {
    const bool innermost = axis == order[0];
    int64_t stride = span;
    if (!innermost && random.one_in(3)) stride += record * random.between(1, 9);
    if (irregular && !(innermost && unit_axis)) {
      if (innermost && random.one_in(2)) stride = random.between(2, 3);
      if (random.one_in(3)) stride = -stride;
      if (role == Role::kInput && random.one_in(6)) stride = 0;
    }
    strides[axis] = stride;
    span = std::max({span, std::abs(stride) * shape[axis], record});
  }
  return {type, shape, strides, random.one_in(3) ? Guard::kBefore : Guard::kAfter};
}

}  // namespace widen::harness
