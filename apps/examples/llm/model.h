// A decoder of the llama architecture, with its cache of keys and values.
#pragma once

#include "device.h"
#include "linear.h"
#include "rotary.h"

namespace llm {

class Model {
 public:
  // The cache has room for `most_tokens`, or for the model's context if that is shorter. The file
  // must outlive the model.
  Model(ModelFile &file, int64_t most_tokens, bool exact);

  int64_t vocabulary() const { return embeddings_.shape[0]; }
  // Tokens that the cache still has room for.
  int64_t room() const { return capacity_ - position_; }

  // Takes the next tokens together, and writes the logits that follow each of the last `wanted`.
  // Throws if one is not finite.
  void advance(const int32_t *tokens, int64_t count, int64_t wanted, float *logits);
  // Throws if a key or value did not fit the cache. On a CPU, advance() has seen to that.
  void check_cache();

 private:
  struct Layer {
    Floats attention_norm, feed_forward_norm;
    Linear query, key, value, mix, up, gate, down;
    std::shared_ptr<void> cache;  // [K and V, groups, capacity, head width], in f16
  };

  void normalize(const float *x, int64_t rows, const Floats &weight);
  // Of K, or of V.
  uint16_t *cache_of(const Layer &layer, bool of_values) const;
  void remember(const float *values, int64_t rows, uint16_t *cache) const;
  Floats embed(const int32_t *tokens, int64_t count) const;
  void attend_to(const Layer &layer, int64_t rows, int64_t keys);

  const int64_t capacity_, width_, inner_width_, heads_, kv_heads_, head_width_;
  const double eps_;
  const Weights embeddings_;
  const Rotary rotary_;
  Arena arena_;
  // Packed first: while that goes on, the largest matrix is in memory twice.
  const Linear output_;
  const Floats output_norm_;
  std::vector<Layer> layers_;
  int64_t position_ = 0, checked_ = 0;
  Floats normed_, queries_, work_, logits_;
};

// Refuses any other architecture, and returns the length of its context.
int64_t llama_context(const ModelFile &file);

}  // namespace llm
