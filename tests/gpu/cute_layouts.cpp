// Prints how many elements the emulator places as CuTe's own layouts do, and how many otherwise.
#include <cstdio>
#include <cute/atom/mma_traits_sm80.hpp>

#include "tests/gpu/stand_in/fragments.h"

namespace {

using namespace widen::ptx;

int agreed = 0;
int differed = 0;

// A layout takes a lane and a value, and gives a column-major position in a matrix of `rows`.
template <typename Layout, typename Place>
void compare(int rows, Place place) {
  for (int lane = 0; lane < cute::size<0>(Layout{}); ++lane) {
    for (int index = 0; index < cute::size<1>(Layout{}); ++index) {
      const Element at = place(lane, index);
      ++(Layout{}(lane, index) == at.row + at.column * rows ? agreed : differed);
    }
  }
}

template <typename Instruction>
void compare_all(int each) {
  using Traits = cute::MMA_Traits<Instruction>;
  compare<typename Traits::ALayout>(
      16, [each](int lane, int index) { return element_of_a(lane, index, each); });
  // CuTe's B is N by K.
  compare<typename Traits::BLayout>(8, [each](int lane, int index) {
    const Element at = element_of_b(lane, index, each);
    return Element{at.column, at.row};
  });
  compare<typename Traits::CLayout>(16, element_of_sums);
}

}  // namespace

int main() {
  compare_all<cute::SM80_16x8x32_S32S8S8S32_TN>(4);
  compare_all<cute::SM80_16x8x32_S32S8U8S32_TN>(4);
  compare_all<cute::SM80_16x8x32_S32U8S8S32_TN>(4);
  compare_all<cute::SM80_16x8x32_S32U8U8S32_TN>(4);
  compare_all<cute::SM80_16x8x16_F32F16F16F32_TN>(2);
  compare_all<cute::SM80_16x8x16_F32BF16BF16F32_TN>(2);
  compare_all<cute::SM80_16x8x8_F32TF32TF32F32_TN>(1);
  printf("%d %d\n", agreed, differed);
}
