// What tells a model its tokens' positions: ROPE, and the slopes of ALiBi.
#include <cmath>

#include "apps/ggml/operations.h"
#include "apps/ggml/threads.h"
#include "apps/rotary/rotary.h"

namespace widen::ggml {
namespace {

// The node is [batch, token, head, element]. src[1] has the tokens' positions, and src[2] may have
// a factor that slows each pair.
class Rope {
 public:
  explicit Rope(const ggml_tensor &node)
      : node_(node),
        dimensions_(node.op_params[1]),
        mode_(node.op_params[2]),
        base_(real_parameter(node, 5)),
        scale_(real_parameter(node, 6)),
        yarn_(real_parameter(node, 7)),
        magnitude_(real_parameter(node, 8)),
        fast_turns_(real_parameter(node, 9)),
        slow_turns_(real_parameter(node, 10)),
        sections_(&node.op_params[11]) {}

  bool is_known() const {
    const bool has_mode = mode_ == GGML_ROPE_TYPE_NORMAL || mode_ == GGML_ROPE_TYPE_NEOX ||
                          mode_ == GGML_ROPE_TYPE_MROPE || mode_ == GGML_ROPE_TYPE_IMROPE ||
                          mode_ == GGML_ROPE_TYPE_VISION;
    // These have logarithms.
    const bool has_ramp = yarn_ == 0 || (fast_turns_ > 0 && slow_turns_ > 0);
    return has_mode && has_ramp && std::isnormal(base_) && base_ > 0 && scale_ > 0;
  }

  int64_t pairs() const { return mode_ == GGML_ROPE_TYPE_VISION ? dimensions_ : dimensions_ / 2; }

  // The cosine and the sine of each pair of each token, rounded once from f64.
  std::vector<float> angles(const widen_context &context) const {
    const int64_t tokens = node_.ne[2];
    std::vector<Pair> all;
    for (int64_t pair = 0; pair < pairs(); ++pair) all.push_back(pair_at(pair));
    const double magnitude = magnitude_ * (yarn_ != 0 ? 1 - 0.1 * rotary::logarithm(scale_) : 1);
    const auto *positions = static_cast<const int32_t *>(node_.src[1]->data);
    std::vector<float> table(2 * pairs() * tokens);
    share(context, tokens, [&](int64_t token, const widen_context &) {
      float *next = table.data() + 2 * pairs() * token;
      for (const Pair &pair : all) {
        const double angle = positions[pair.axis * tokens + token] * pair.frequency;
        const auto [cosine, sine] = rotary::cosine_and_sine(angle);
        *next++ = static_cast<float>(cosine * magnitude);
        *next++ = static_cast<float>(sine * magnitude);
      }
    });
    return table;
  }

  void turn(float *head, const float *by) const {
    float *first = head + node_.op_params[15];
    if (mode_ == GGML_ROPE_TYPE_NORMAL) return rotary::turn<2>(first, 1, by, pairs());
    rotary::turn<1>(first, pairs(), by, pairs());
  }

 private:
  struct Pair {
    int64_t axis;  // of the position: an image's token has time, height, width and one more
    double frequency;
  };

  Pair pair_at(int64_t pair) const {
    int64_t axis = 0;
    int64_t exponent = pair;
    if ((mode_ & GGML_ROPE_TYPE_MROPE) != 0) {
      int64_t sector = pair % std::max(std::accumulate(sections_, sections_ + 4, 0), 1);
      if (mode_ == GGML_ROPE_TYPE_IMROPE) {
        axis = sector < 3 * sections_[sector % 3] ? sector % 3 : 3;
      } else {
        for (; axis < 3 && sector >= sections_[axis]; ++axis) sector -= sections_[axis];
      }
      if (mode_ == GGML_ROPE_TYPE_VISION) exponent = sector;
    }
    double frequency = rotary::frequency(base_, 2 * exponent, dimensions_);
    if (node_.src[2] != nullptr) frequency /= static_cast<float *>(node_.src[2]->data)[pair];
    const double kept = yarn_ != 0 ? yarn_ * ramp(pair) : 0;
    return {axis, frequency * (scale_ * (1 - kept) + kept)};
  }

  // YaRN leaves the fast pairs as they were trained, and scales the slow ones. This goes from 1 to
  // 0 between them.
  double ramp(int64_t pair) const {
    const auto pair_that_makes = [&](double turns) {
      constexpr double kTurn = 0x1.921fb54442d18p+2;
      const double trained = node_.op_params[4];
      if (trained == 0) return -HUGE_VAL;
      return static_cast<double>(dimensions_) * rotary::logarithm(trained / (turns * kTurn)) /
             (2 * rotary::logarithm(base_));
    };
    double fast = pair_that_makes(fast_turns_);
    double slow = pair_that_makes(slow_turns_);
    if (const bool is_truncated = node_.op_params[3] == 0; is_truncated) {
      fast = std::floor(fast);
      slow = std::ceil(slow);
    }
    fast = std::max(fast, 0.0);
    slow = std::min(slow, static_cast<double>(dimensions_ - 1));
    return 1 - std::clamp((static_cast<double>(pair) - fast) / std::max(slow - fast, 1e-3), 0., 1.);
  }

  const ggml_tensor &node_;
  const int64_t dimensions_;
  const int32_t mode_;
  const double base_, scale_, yarn_, magnitude_, fast_turns_, slow_turns_;
  const int32_t *sections_;
};

bool takes_rope(const ggml_tensor &node) {
  return Rope(node).is_known() && has_dense_rows(node) && has_dense_rows(*node.src[0]);
}

void rope(const ggml_tensor &node, const widen_context &context, Shared &shared) {
  const Rope rope(node);
  const ggml_tensor &in = *node.src[0];
  Shared::Parameters parameters;
  std::copy_n(node.op_params, parameters.size(), parameters.begin());
  std::vector<float> &angles = shared.angles[{node.src[1], node.src[2], parameters}];
  if (angles.empty()) angles = rope.angles(context);
  const int64_t length = node.ne[0];
  share_rows(context, ggml_nrows(&node), length, [&](int64_t at, int64_t end, const auto &alone) {
    const auto widened = floats(length);
    for (; at < end; ++at) {
      const Row row(node, at);
      const float *by = angles.data() + 2 * rope.pairs() * row.i2;
      if (node.type == GGML_TYPE_F32) {
        if (node.data != in.data) std::copy_n(row.floats_in(in), length, row.floats_in(node));
        rope.turn(row.floats_in(node), by);
        continue;
      }
      decode(in, row.in(in), 1, widened.get(), alone);
      rope.turn(widened.get(), by);
      encode(widened.get(), node, row.in(node), alone);
    }
  });
}

}  // namespace

// The first 2^n heads have the slopes 2^(-max_bias (head + 1) / 2^n), and the rest lie between
// them.
float slope_of(int64_t head, int64_t heads, float max_bias) {
  if (max_bias <= 0) return 1;
  int64_t even = 1;
  while (2 * even <= heads) even *= 2;
  const auto halves = static_cast<double>(head < even ? 2 * head + 2 : 2 * (head - even) + 1);
  const double exponent = -max_bias * halves / static_cast<double>(2 * even);
  return static_cast<float>(rotary::exponential(exponent * rotary::logarithm(2)));
}

const Operation kRope = {takes_rope, rope};

}  // namespace widen::ggml
