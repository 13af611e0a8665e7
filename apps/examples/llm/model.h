// A decoder of the llama architecture, with its cache of keys and values.
#pragma once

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
  // Forgets all but the first tokens.
  void rewind(int64_t position) { position_ = position; }

  // Takes the next tokens together, and writes the logits that follow each of the last `wanted`.
  void advance(const int32_t *tokens, int64_t count, int64_t wanted, float *logits);

 private:
  struct Layer {
    std::vector<float> attention_norm, feed_forward_norm;
    Linear query, key, value, mix, up, gate, down;
    std::unique_ptr<uint16_t[]> cache;  // [K and V, groups, capacity, head width], in f16
  };

  void normalize(const float *x, int64_t rows, const std::vector<float> &weight);
  void remember(const float *values, int64_t rows, uint16_t *cache) const;
  void attend_to(const Layer &layer, int64_t rows, int64_t keys);

  const int64_t capacity_, width_, inner_width_, heads_, groups_, head_width_;
  const double eps_;
  const std::string_view file_;
  const Weights embeddings_;
  const Rotary rotary_;
  Arena arena_;
  // Packed first: while that goes on, the largest matrix is in memory twice.
  const Linear output_;
  const std::vector<float> output_norm_;
  std::vector<Layer> layers_;
  int64_t position_ = 0;
  std::vector<float> x_, normed_, queries_, work_;
};

// Refuses any other architecture, and returns the length of its context.
int64_t llama_context(const ModelFile &file);

}  // namespace llm
