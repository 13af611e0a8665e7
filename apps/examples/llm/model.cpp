#include "model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "calls.h"

namespace llm {
namespace {

using widen::files::printable;

std::vector<float> read_vector(ModelFile &file, const std::string &name, int64_t length) {
  const Weights weights = file.tensor(name, {length});
  std::vector<float> values(length);
  decode_rows(weights, 0, 1, values.data());
  return values;
}

Rotary read_rotary(ModelFile &file, int64_t head_width) {
  const std::string_view scaling = file.text("llama.rope.scaling.type", "linear");
  const double factor =
      file.number("llama.rope.scaling.factor", file.number("llama.rope.scale_linear", 1));
  if (scaling != "none" && (scaling != "linear" || (factor != 1 && factor != 0))) {
    throw std::invalid_argument("the model scales its rotary angles by " + printable(scaling) +
                                ", and widen-llm knows only Llama 3's factors");
  }
  const int64_t turned = file.count("llama.rope.dimension_count", head_width);
  const double base = file.number("llama.rope.freq_base", 10000);
  if (turned % 2 != 0 || turned > std::min<int64_t>(head_width, 1 << 16) ||
      !(base >= 1 && base < 1e30))
    throw std::invalid_argument("the model's llama.rope.dimension_count or freq_base is senseless");
  if (!file.has_tensor("rope_freqs.weight")) return {base, std::vector<float>(turned / 2, 1)};
  const std::vector<float> factors = read_vector(file, "rope_freqs.weight", turned / 2);
  if (!std::all_of(factors.begin(), factors.end(), [](float each) { return each > 1e-3F; }))
    throw std::invalid_argument("the model's rope_freqs.weight holds a senseless factor");
  return {base, factors};
}

// Returns the length of the context.
int64_t check_keys(const ModelFile &file) {
  const int64_t context = llama_context(file);
  if (file.number("llama.expert_count", 0) != 0)
    throw std::invalid_argument("the model has experts, and widen-llm runs only dense models");
  const int64_t head_width =
      file.count("llama.embedding_length") / file.count("llama.attention.head_count");
  const std::vector<KnownKey> known = {
      // These are read.
      {"llama.context_length"},
      {"llama.embedding_length"},
      {"llama.feed_forward_length"},
      {"llama.block_count"},
      {"llama.attention.head_count"},
      {"llama.attention.head_count_kv"},
      {"llama.attention.key_length"},
      {"llama.attention.layer_norm_rms_epsilon"},
      {"llama.rope.dimension_count"},
      {"llama.rope.freq_base"},
      {"llama.rope.scale_linear"},
      {"llama.rope.scaling.type"},
      {"llama.rope.scaling.factor"},
      {"tokenizer.*"},
      {"split.*"},
      // These values change nothing.
      {"llama.attention.value_length", file.count("llama.attention.key_length", head_width)},
      {"llama.attention.causal", 1},
      {"llama.rope.scaling.attn_factor", 1},
      {"llama.expert_*count", 0},
      {"llama.pooling_type", 0},
      // These only describe the model, or how it was made.
      {"llama.vocab_size"},
      {"llama.tensor_data_layout"},
      {"llama.rope.scaling.finetuned"},
      {"llama.rope.scaling.original_context_length"},
      {"general.*"},
      {"quantize.*"},
      {"mradermacher.*"}};
  file.require_known_keys("", known);
  return context;
}

}  // namespace

int64_t llama_context(const ModelFile &file) {
  const std::string_view architecture = file.text("general.architecture");
  if (architecture == "llama") return file.count("llama.context_length");
  throw std::invalid_argument("the model's architecture is " + printable(architecture) +
                              ", and widen-llm runs only llama");
}

Model::Model(ModelFile &file, int64_t most_tokens, bool exact)
    : capacity_(std::min(most_tokens, check_keys(file))),
      width_(file.count("llama.embedding_length")),
      inner_width_(file.count("llama.feed_forward_length")),
      heads_(file.count("llama.attention.head_count")),
      kv_heads_(file.count("llama.attention.head_count_kv", heads_)),
      head_width_(file.count("llama.attention.key_length", width_ / heads_)),
      eps_(file.number("llama.attention.layer_norm_rms_epsilon")),
      embeddings_(file.tensor("token_embd.weight", {0, width_})),
      rotary_(read_rotary(file, head_width_)),
      // Panels pad narrow matrices. What is never written takes no memory.
      arena_(2 * file.tensor_bytes() + (size_t{64} << 20)),
      output_(file.has_tensor("output.weight") ? file.tensor("output.weight", embeddings_.shape)
                                               : embeddings_,
              exact, arena_),
      output_norm_(read_vector(file, "output_norm.weight", width_)) {
  for (int64_t index = 0; index < file.count("llama.block_count"); ++index) {
    const std::string start = "blk." + std::to_string(index) + ".";
    const auto linear = [&](const char *name, int64_t outputs, int64_t inputs) {
      return Linear(file.tensor(start + name + ".weight", {outputs, inputs}), exact, arena_);
    };
    layers_.push_back({Floats(read_vector(file, start + "attn_norm.weight", width_)),
                       Floats(read_vector(file, start + "ffn_norm.weight", width_)),
                       linear("attn_q", heads_ * head_width_, width_),
                       linear("attn_k", kv_heads_ * head_width_, width_),
                       linear("attn_v", kv_heads_ * head_width_, width_),
                       linear("attn_output", width_, heads_ * head_width_),
                       linear("ffn_up", inner_width_, width_),
                       linear("ffn_gate", inner_width_, width_),
                       linear("ffn_down", width_, inner_width_),
                       allocate(2 * kv_heads_ * capacity_ * head_width_ * sizeof(uint16_t))});
  }
  file.require_all_tensors_used();
}

// Into normed_.
void Model::normalize(const float *x, int64_t rows, const Floats &weight) {
  const View in = matrix(x, rows, width_);
  const View out = matrix(normed_.data(), rows, width_);
  const View weights = matrix(weight.data(), 1, width_);
  call(rms_norm, {0, nullptr, in, out, weights, {}, &eps_, WIDEN_NORM_RMS});
}

uint16_t *Model::cache_of(const Layer &layer, bool of_values) const {
  return static_cast<uint16_t *>(layer.cache.get()) +
         (of_values ? kv_heads_ * capacity_ * head_width_ : 0);
}

void Model::remember(const float *values, int64_t rows, uint16_t *cache) const {
  const View in{values,
                WIDEN_F32,
                3,
                {rows, kv_heads_, head_width_},
                {kv_heads_ * head_width_, head_width_, 1}};
  const View out{cache + position_ * head_width_,
                 WIDEN_F16,
                 3,
                 in.shape,
                 {head_width_, capacity_ * head_width_, 1}};
  call(to_f16, {0, nullptr, in, out, WIDEN_ACTIVATION_NONE, {}});
}

// From queries_ into work_.
void Model::attend_to(const Layer &layer, int64_t rows, int64_t keys) {
  const View q{queries_.data(),
               WIDEN_F32,
               3,
               {heads_, rows, head_width_},
               {head_width_, heads_ * head_width_, 1}};
  const View k{cache_of(layer, false),
               WIDEN_F16,
               3,
               {kv_heads_, keys, head_width_},
               {capacity_ * head_width_, head_width_, 1}};
  const View v{cache_of(layer, true), WIDEN_F16, 3, k.shape, k.strides};
  const View out{work_.data(), WIDEN_F32, 3, q.shape, q.strides};
  call(attend, {0, nullptr, q, k, v, out, {}, {}, nullptr, 1, nullptr, {}});
}

Floats Model::embed(const int32_t *tokens, int64_t count) const {
  std::vector<float> x(count * width_);
  for (int64_t row = 0; row < count; ++row) {
    // Each row brings its neighbours into memory, and they would soon be all.
    if ((position_ + row) % 8 == 0) let_go(*embeddings_.file, embeddings_.file->bytes());
    decode_rows(embeddings_, tokens[row], 1, &x[row * width_]);
  }
  return Floats(std::move(x));
}

void Model::advance(const int32_t *tokens, int64_t count, int64_t wanted, float *logits) {
  if (count > room()) throw std::invalid_argument("the cache is full");
  normed_.reserve(count * width_);
  queries_.reserve(count * heads_ * head_width_);
  work_.reserve(count * std::max(inner_width_, std::max(heads_, kv_heads_) * head_width_));
  const Floats stream = embed(tokens, count);
  const Floats angles(rotary_.table(position_, count));
  const float *angles_end = angles.data() + rotary_.table_size(count);

  float *x = stream.data();
  int64_t rows = count;
  for (const Layer &layer : layers_) {
    normalize(x, rows, layer.attention_norm);
    layer.key(normed_.data(), rows, work_.data());
    rotary_.turn(angles_end, rows, kv_heads_, head_width_, work_.data());
    remember(work_.data(), rows, cache_of(layer, false));
    layer.value(normed_.data(), rows, work_.data());
    remember(work_.data(), rows, cache_of(layer, true));
    // Of the other tokens, the last layer needs only the keys and values.
    if (&layer == &layers_.back()) {
      rows = wanted;
      x += (count - rows) * width_;
    }
    layer.query(normed_.data() + (count - rows) * width_, rows, queries_.data());
    rotary_.turn(angles_end, rows, heads_, head_width_, queries_.data());
    attend_to(layer, rows, position_ + count);
    layer.mix(work_.data(), rows, x, Linear::kAdd);

    normalize(x, rows, layer.feed_forward_norm);
    layer.up(normed_.data(), rows, work_.data());
    layer.gate(normed_.data(), rows, work_.data(), Linear::kGate);
    layer.down(work_.data(), rows, x, Linear::kAdd);
  }
  normalize(x, rows, output_norm_);
  output_(normed_.data(), rows, uses_cuda() ? logits_.reserve(rows * vocabulary()) : logits);
  if (uses_cuda()) download(logits, logits_.data(), rows * vocabulary() * sizeof(float));
  position_ += count;
  const bool are_finite = std::all_of(logits, logits + rows * vocabulary(),
                                      [](float each) { return std::isfinite(each); });
  if (!are_finite || !uses_cuda()) check_cache();
  if (!are_finite)
    throw std::runtime_error("some logits are NaN or infinite: the model's weights may be damaged");
}

// An infinite key may hide itself from attention, and leave no trace in the logits.
void Model::check_cache() {
  const auto is_infinite = [](uint16_t half) { return (half & 0x7FFF) == 0x7C00; };
  const int64_t count = (position_ - checked_) * head_width_;
  std::vector<uint16_t> copy(uses_cuda() ? count : 0);
  for (const Layer &layer : layers_) {
    for (int64_t group = 0; group < 2 * kv_heads_; ++group) {
      const uint16_t *fresh = cache_of(layer, false) + (group * capacity_ + checked_) * head_width_;
      if (uses_cuda()) download(copy.data(), std::exchange(fresh, copy.data()), 2 * count);
      if (std::none_of(fresh, fresh + count, is_infinite)) continue;
      throw std::runtime_error(std::string(group < kv_heads_ ? "a key" : "a value") + " of layer " +
                               std::to_string(&layer - layers_.data()) +
                               " is too large for the f16 cache, which holds up to 65504");
    }
  }
  checked_ = position_;
}

}  // namespace llm
