// Which element of a product of 16 rows, 8 columns and 32 bytes of k a lane holds, after the PTX
// manual. `index` counts through the lane's registers, and from the low end of each, which holds
// `each` elements.
#pragma once

namespace widen::ptx {

struct Element {
  int row, column;
};

constexpr Element element_of_a(int lane, int index, int each) {
  return {lane / 4 + index / each % 2 * 8, (lane % 4 + index / each / 2 * 4) * each + index % each};
}

constexpr Element element_of_b(int lane, int index, int each) {
  return {(lane % 4 + index / each * 4) * each + index % each, lane / 4};
}

constexpr Element element_of_sums(int lane, int index) {
  return {lane / 4 + index / 2 * 8, lane % 4 * 2 + index % 2};
}

}  // namespace widen::ptx
