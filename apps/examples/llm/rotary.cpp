#include "rotary.h"

#include <utility>

#include "device.h"

namespace llm {
namespace {

constexpr double kLn2 = 0x1.62e42fefa39efp-1;

// Rotary::turn, with a thread for each pair. Every operation names its rounding, so none is fused.
constexpr const char *kTurn = R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry turn(.param .u64 x, .param .u64 table, .param .u64 pairs, .param .u64 heads,
                     .param .u64 width, .param .u64 all)
{
  .reg .b32 %block, %threads, %thread;
  .reg .b64 %x, %table, %pairs, %heads, %width, %all, %own, %head, %pair, %at;
  .reg .f32 %first, %second, %cosine, %sine, %left, %right;
  .reg .pred %past;
  ld.param.u64 %x, [x];
  ld.param.u64 %table, [table];
  ld.param.u64 %pairs, [pairs];
  ld.param.u64 %heads, [heads];
  ld.param.u64 %width, [width];
  ld.param.u64 %all, [all];
  mov.u32 %block, %ctaid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  cvt.u64.u32 %own, %thread;
  mad.wide.u32 %own, %block, %threads, %own;
  setp.ge.u64 %past, %own, %all;
  @%past bra DONE;
  div.u64 %head, %own, %pairs;
  rem.u64 %pair, %own, %pairs;
  div.u64 %at, %head, %heads;
  mad.lo.u64 %at, %at, %pairs, %pair;
  mad.lo.u64 %table, %at, 8, %table;
  mul.lo.u64 %at, %head, %width;
  mad.lo.u64 %at, %pair, 2, %at;
  mad.lo.u64 %x, %at, 4, %x;
  ld.global.f32 %cosine, [%table];
  ld.global.f32 %sine, [%table+4];
  ld.global.f32 %first, [%x];
  ld.global.f32 %second, [%x+4];
  mul.rn.f32 %left, %first, %cosine;
  mul.rn.f32 %right, %second, %sine;
  sub.rn.f32 %left, %left, %right;
  st.global.f32 [%x], %left;
  mul.rn.f32 %left, %first, %sine;
  mul.rn.f32 %right, %second, %cosine;
  add.rn.f32 %left, %left, %right;
  st.global.f32 [%x+4], %left;
DONE:
  ret;
}
)";

// 2 atanh((x - 1) / (x + 1)), once x is brought near 1. It must be at least 1.
double logarithm(double x) {
  int halvings = 0;
  for (; x > 1.4; x /= 2) ++halvings;
  const double t = (x - 1) / (x + 1);
  double sum = 0;
  for (int odd = 25; odd > 0; odd -= 2) sum = sum * t * t + 1.0 / odd;
  return halvings * kLn2 + 2 * t * sum;
}

// exp(-x), for an x that is not negative.
double decay(double x) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative, and lround is libm's
  auto halvings = static_cast<int>(x / kLn2 + 0.5);
  const double rest = halvings * kLn2 - x;
  double sum = 1;
  for (int power = 16; power > 0; --power) sum = 1 + sum * rest / power;
  for (; halvings > 0; --halvings) sum /= 2;
  return sum;
}

std::pair<double, double> cosine_and_sine(double angle) {
  // Pi / 2 in three parts, of which the first two have exact multiples up to 2^27.
  constexpr double kQuarter[] = {0x1.921fb5p+0, 0x1.110b46p-26, 0x1.1a62633145c07p-54};
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): as above
  const auto quarters = static_cast<int64_t>(angle / (kQuarter[0] + kQuarter[1]) + 0.5);
  for (const double part : kQuarter) angle -= static_cast<double>(quarters) * part;
  double cosine = 1;
  double sine = 1;
  for (int power = 18; power > 0; power -= 2) {
    cosine = 1 - cosine * (angle * angle / (power * (power - 1)));
    sine = 1 - sine * (angle * angle / (power * (power + 1)));
  }
  sine *= angle;
  if (quarters % 2 == 1) sine = std::exchange(cosine, -sine);
  return quarters % 4 < 2 ? std::pair{cosine, sine} : std::pair{-cosine, -sine};
}

}  // namespace

Rotary::Rotary(double base, const std::vector<float> &factors) : frequencies_(factors.size()) {
  const double step = logarithm(base) / static_cast<double>(factors.size());
  for (size_t pair = 0; pair < factors.size(); ++pair)
    frequencies_[pair] = decay(step * static_cast<double>(pair)) / factors[pair];
}

std::vector<float> Rotary::table(int64_t first, int64_t count) const {
  std::vector<float> all;
  for (int64_t position = first; position < first + count; ++position) {
    for (const double frequency : frequencies_) {
      const auto [cosine, sine] = cosine_and_sine(static_cast<double>(position) * frequency);
      all.insert(all.end(), {static_cast<float>(cosine), static_cast<float>(sine)});
    }
  }
  return all;
}

void Rotary::turn(const float *end, int64_t count, int64_t heads, int64_t width, float *x) const {
  const float *by = end - table_size(count);
  if (uses_cuda()) {
    auto pairs = static_cast<int64_t>(frequencies_.size());
    int64_t all = count * heads * pairs;
    return launch(kTurn, "turn", all, {&x, &by, &pairs, &heads, &width, &all});
  }
  for (const size_t turned = table_size(1); by < end; by += turned) {
    for (int64_t head = 0; head < heads; ++head, x += width) {
      for (size_t at = 0; at < turned; at += 2) {
        const float first = x[at];
        const float second = x[at + 1];
        x[at] = first * by[at] - second * by[at + 1];
        x[at + 1] = first * by[at + 1] + second * by[at];
      }
    }
  }
}

}  // namespace llm
