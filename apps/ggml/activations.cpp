// Activations, plain and gated. A gate is src[1], or else one half of each row of src[0].
#include <cmath>
#include <string_view>
#include <unordered_map>

#include "apps/ggml/operations.h"
#include "apps/ggml/threads.h"

namespace widen::ggml {
namespace {

// The odd ones are x * sigmoid(alpha * x) * (gate + offset), with x and the gate held to a limit.
enum Oddity { kNone, kQuickGelu, kLimited, kGptOss };
struct Activation {
  widen_activation function;
  bool is_gated;
  Oddity oddity = kNone;
};

const Activation *activation_of(const ggml_tensor &node) {
  static const std::unordered_map<std::string_view, Activation> kByName = {
      {"TANH", {WIDEN_ACTIVATION_TANH, false}},
      {"SIGMOID", {WIDEN_ACTIVATION_SIGMOID, false}},
      {"EXP", {WIDEN_ACTIVATION_EXP, false}},
      {"SILU", {WIDEN_ACTIVATION_SILU, false}},
      {"GELU", {WIDEN_ACTIVATION_GELU_TANH, false}},
      {"GELU_ERF", {WIDEN_ACTIVATION_GELU, false}},
      {"GELU_QUICK", {WIDEN_ACTIVATION_SIGMOID, false, kQuickGelu}},
      {"SWIGLU", {WIDEN_ACTIVATION_SILU, true}},
      {"GEGLU", {WIDEN_ACTIVATION_GELU_TANH, true}},
      {"GEGLU_ERF", {WIDEN_ACTIVATION_GELU, true}},
      {"GEGLU_QUICK", {WIDEN_ACTIVATION_SIGMOID, true, kQuickGelu}},
      {"SWIGLU_CLAMP", {WIDEN_ACTIVATION_SIGMOID, true, kLimited}},
      {"SWIGLU_OAI", {WIDEN_ACTIVATION_SIGMOID, true, kGptOss}}};
  const auto named = kByName.find(ggml_op_desc(&node));
  return named != kByName.end() ? &named->second : nullptr;
}

bool takes_activation(const ggml_tensor &node) {
  return activation_of(node) != nullptr && is_f32(node) && is_f32(*node.src[0]) &&
         (node.src[1] == nullptr || is_f32(*node.src[1]));
}

void apply(widen_activation function, const View &x, const View *gate, const View &out,
           const widen_context &context) {
  widen_cast_args args{};
  args.in = x;
  args.out = out;
  args.activation = function;
  if (gate != nullptr) args.gate = *gate;
  call(activate, args, &context);
}

void apply_odd(const ggml_tensor &node, Oddity oddity, const ggml_tensor &x,
               const ggml_tensor *gate, const widen_context &context) {
  const float alpha = oddity == kGptOss ? real_parameter(node, 2) : oddity == kLimited ? 1 : 1.702F;
  const float limit = oddity == kQuickGelu ? INFINITY : real_parameter(node, 3);
  const float offset = oddity == kGptOss ? 1 : 0;
  const int64_t length = node.ne[0];
  share_rows(context, ggml_nrows(&node), length, [&](int64_t at, int64_t end, const auto &alone) {
    const auto scaled = floats(length);
    for (; at < end; ++at) {
      const Row row(node, at);
      const float *in = row.floats_in(x);
      const float *by = gate != nullptr ? row.floats_in(*gate) : nullptr;
      float *out = row.floats_in(node);
      for (int64_t i = 0; i < length; ++i) {
        const float held = std::min(in[i], limit);
        scaled[i] = alpha * held;
        out[i] = by != nullptr ? held * (std::min(std::max(by[i], -limit), limit) + offset) : held;
      }
      const View result{out, WIDEN_F32, 1, {length}, {1}};
      apply(WIDEN_ACTIVATION_SIGMOID, {scaled.get(), WIDEN_F32, 1, {length}, {1}}, &result, result,
            alone);
    }
  });
}

void activation(const ggml_tensor &node, const widen_context &context, Shared &) {
  const auto [function, is_gated, oddity] = *activation_of(node);
  ggml_tensor x = *node.src[0];
  ggml_tensor gate = node.src[1] != nullptr ? *node.src[1] : x;
  if (is_gated && node.src[1] == nullptr) {
    x.ne[0] = gate.ne[0] = node.ne[0];
    const bool is_swapped = node.op_params[1] != 0;
    (is_swapped ? x : gate).data = static_cast<float *>(x.data) + node.ne[0];
  }
  if (oddity != kNone) return apply_odd(node, oddity, x, is_gated ? &gate : nullptr, context);
  const View by = view_of(gate);
  apply(function, view_of(x), is_gated ? &by : nullptr, view_of(node), context);
}

}  // namespace

const Operation kActivation = {takes_activation, activation};

}  // namespace widen::ggml
