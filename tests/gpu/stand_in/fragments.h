// Which element of an m16n8k32 product of bytes a lane holds, after the PTX manual. `index` counts
// through the lane's registers, and from the low byte of each.
#pragma once

namespace widen::ptx {

struct Element {
  int row, column;
};

constexpr Element element_of_a(int lane, int index) {
  return {lane / 4 + index / 4 % 2 * 8, lane % 4 * 4 + index % 4 + index / 8 * 16};
}

constexpr Element element_of_b(int lane, int index) {
  return {lane % 4 * 4 + index % 4 + index / 4 * 16, lane / 4};
}

constexpr Element element_of_sums(int lane, int index) {
  return {lane / 4 + index / 2 * 8, lane % 4 * 2 + index % 2};
}

}  // namespace widen::ptx
