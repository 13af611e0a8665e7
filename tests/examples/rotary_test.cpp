#include "apps/examples/llm/rotary.h"

#include <gtest/gtest.h>

#include <cmath>

namespace {

// An angle in f64 is off by some units of its last place, and so are its sine and cosine.
TEST(Rotary, AnglesAreThoseOfF64RoundedOnce) {
  std::vector<float> factors(64, 1);
  std::fill(factors.begin() + 40, factors.end(), 32);
  for (const double base : {1e4, 5e5}) {
    for (const int64_t position : {0, 1, 256, 257, 131071}) {
      const std::vector<float> table = llm::Rotary(base, factors).table(position, 1);
      for (size_t at = 0; at < table.size(); ++at) {
        const size_t pair = at / 2;
        const long double angle = position * powl(base, pair / -64.0L) / factors[pair];
        const long double right = at % 2 == 0 ? std::cos(angle) : std::sin(angle);
        const long double slack = angle * 0x1p-48L;
        EXPECT_TRUE(table[at] >= static_cast<float>(right - slack) &&
                    table[at] <= static_cast<float>(right + slack))
            << "position " << position << ", entry " << at;
      }
    }
  }
}

}  // namespace
