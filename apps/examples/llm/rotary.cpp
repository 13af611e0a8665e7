#include "rotary.h"

#include "apps/rotary/rotary.h"
#include "device.h"

namespace llm {
namespace {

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

}  // namespace

Rotary::Rotary(double base, const std::vector<float> &factors) : frequencies_(factors.size()) {
  const auto pairs = static_cast<int64_t>(factors.size());
  for (int64_t pair = 0; pair < pairs; ++pair)
    frequencies_[pair] = rotary::frequency(base, pair, pairs) / factors[pair];
}

std::vector<float> Rotary::table(int64_t first, int64_t count) const {
  std::vector<float> all;
  for (int64_t position = first; position < first + count; ++position) {
    for (const double frequency : frequencies_) {
      const auto [cosine, sine] =
          rotary::cosine_and_sine(static_cast<double>(position) * frequency);
      all.insert(all.end(), {static_cast<float>(cosine), static_cast<float>(sine)});
    }
  }
  return all;
}

void Rotary::turn(const float *end, int64_t count, int64_t heads, int64_t width, float *x) const {
  const float *by = end - table_size(count);
  auto pairs = static_cast<int64_t>(frequencies_.size());
  if (uses_cuda()) {
    int64_t all = count * heads * pairs;
    return launch(kTurn, "turn", all, {&x, &by, &pairs, &heads, &width, &all});
  }
  for (; by < end; by += table_size(1)) {
    for (int64_t head = 0; head < heads; ++head, x += width) rotary::turn<2>(x, 1, by, pairs);
  }
}

}  // namespace llm
