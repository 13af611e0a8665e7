// The division of a mean, as a target without f64 does it.
#include "generators/formats/quotient.h"

#include "runtime/reference/convert.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

TEST(Quotient, IntegersGiveTheBitsOfF64) {
  constexpr int kCases = 300'000;
  Random random(1);
  Halide::Buffer<uint32_t> sums(kCases);
  Halide::Buffer<uint32_t> counts(kCases);
  for (int at = 0; at < kCases; ++at) {
    counts(at) = std::max<uint64_t>(random.bits() >> random.between(33, 63), 1);
    sums(at) = random.one_in(50) ? random.pick<uint32_t>({0, 1, 0x80000000, 0x7F800000, 0x7F7FFFFF})
                                 : random.bits() >> (random.one_in(4) ? 38 : 32);
    if (at % 2 == 0) continue;
    // A quotient next to the middle of two floats, where the rounding to f64 can show.
    const int64_t middle = random.between(1 << 23, (1 << 24) - 1) * 2 + 1;
    const int64_t sum = random.between(1 << 23, (1 << 24) - 1);
    counts(at) = (sum << 31) / middle + random.between(0, 1);
    sums(at) = sum;
  }
  sums(0) = counts(0) = 0;
  for (const widen_type to : {WIDEN_F32, WIDEN_BF16, WIDEN_F16, WIDEN_I16}) {
    const Halide::Var x;
    Halide::Func mean;
    mean(x) = narrowed_quotient({}, Halide::reinterpret<float>(sums(x)), counts(x), to);
    const Halide::Buffer<> got = mean.realize({kCases});
    for (int at = 0; at < kCases; ++at) {
      uint64_t wanted = 0;
      reference::store_double(to, reference::load_double(WIDEN_F32, &sums(at)) / counts(at),
                              &wanted);
      const char *element = static_cast<const char *>(got.data()) + at * info(to).bytes();
      if (std::isnan(reference::load_double(to, &wanted))) {
        ASSERT_TRUE(std::isnan(reference::load_double(to, element)));
      } else {
        ASSERT_EQ(load_bits(to, element), wanted) << sums(at) << " over " << counts(at);
      }
    }
  }
}

}  // namespace
}  // namespace widen::test
