// all-MiniLM-L6-v2: six BERT layers, the mean over the tokens, and a scaling to unit length.
#pragma once

#include "dense.h"

using Sentence = std::vector<int64_t>;  // of token ids

class LayerNorm {
 public:
  LayerNorm(Weights &weights, const std::string &name);
  Matrix operator()(Matrix x) const;

 private:
  Matrix gain_, bias_;
};

class Encoder {
 public:
  // `type` is that of the dense layers' operands. All else is f32.
  Encoder(Weights &weights, widen_type type);

  // One row for each sentence. Their tokens are stacked without padding.
  Matrix operator()(const std::vector<Sentence> &sentences) const;

 private:
  struct Layer {
    Dense query, key, value, mix, up, down;
    LayerNorm after_attention, after_feed_forward;
  };

  Matrix embed_tokens(const std::vector<Sentence> &sentences) const;

  Matrix words_, positions_, segments_;
  LayerNorm first_norm_;
  std::vector<Layer> layers_;
};
