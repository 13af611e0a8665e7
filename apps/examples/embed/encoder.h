// all-MiniLM-L6-v2: six BERT layers, the mean over the tokens, and a scaling to unit length.
#pragma once

#include <cmath>

#include "dense.h"

using Sentence = std::vector<int64_t>;  // of token ids

constexpr int64_t kWidth = 384;
constexpr int64_t kInnerWidth = 1536;
constexpr int64_t kHeads = 12;
constexpr int64_t kHeadWidth = kWidth / kHeads;
constexpr int kLayers = 6;

// Within one sentence.
inline void self_attend(const float *q, const float *k, const float *v, int64_t tokens,
                        float *result) {
  const auto heads = [&](const float *data) {
    return View{data, WIDEN_F32, {kHeads, tokens, kHeadWidth}, {kHeadWidth, kWidth, 1}};
  };
  const View queries = heads(q), keys = heads(k), values = heads(v), out = heads(result);
  call(attend, {0, nullptr, queries, keys, values, out, {}, {}, nullptr, 0, nullptr, {}});
}

// The mean of each sentence's rows has the direction of their sum.
inline Matrix pool(const Matrix &x, const std::vector<Sentence> &sentences) {
  Matrix result(static_cast<int64_t>(sentences.size()), kWidth);
  for (int64_t row = 0, first = 0; row < result.rows; ++row) {
    const auto tokens = static_cast<int64_t>(sentences[row].size());
    const auto sum = reduce(WIDEN_REDUCE_SUM, {x[first], WIDEN_F32, {tokens, kWidth}}, 0);
    const auto squares = reduce(WIDEN_REDUCE_SUMSQ, {sum.data(), WIDEN_F32, {1, kWidth}}, 1);
    for (int64_t i = 0; i < kWidth; ++i) result[row][i] = sum[i] / std::sqrt(squares[0]);
    first += tokens;
  }
  return result;
}

class LayerNorm {
 public:
  LayerNorm(Weights &weights, const std::string &name)
      : gain_(weights.read(name + ".LayerNorm.weight", 1, kWidth)),
        bias_(weights.read(name + ".LayerNorm.bias", 1, kWidth)) {}

  Matrix operator()(Matrix x) const {
    constexpr double kEps = 1e-12;
    const View rows = x.view(), gain = gain_.view(), bias = bias_.view();
    call(layer_norm, {0, nullptr, rows, rows, gain, bias, &kEps, WIDEN_NORM_LAYER});
    return x;
  }

 private:
  Matrix gain_, bias_;
};

class Encoder {
 public:
  // `type` is that of the dense layers' operands. All else is f32.
  Encoder(Weights &weights, widen_type type)
      : words_(weights.read("embeddings.word_embeddings.weight", 30522, kWidth)),
        positions_(weights.read("embeddings.position_embeddings.weight", 512, kWidth)),
        segments_(weights.read("embeddings.token_type_embeddings.weight", 2, kWidth)),
        first_norm_(weights, "embeddings") {
    for (int index = 0; index < kLayers; ++index) {
      const std::string layer = "encoder.layer." + std::to_string(index) + ".";
      const auto dense = [&](const char *name, int64_t inputs = kWidth, int64_t outputs = kWidth) {
        return Dense(weights, layer + name, inputs, outputs, type);
      };
      layers_.push_back({dense("attention.self.query"), dense("attention.self.key"),
                         dense("attention.self.value"), dense("attention.output.dense"),
                         dense("intermediate.dense", kWidth, kInnerWidth),
                         dense("output.dense", kInnerWidth, kWidth),
                         LayerNorm(weights, layer + "attention.output"),
                         LayerNorm(weights, layer + "output")});
    }
  }

  // One row for each sentence. Their tokens are stacked without padding.
  Matrix operator()(const std::vector<Sentence> &sentences) const {
    Matrix x = embed_tokens(sentences);
    Matrix attended(x.rows, kWidth);
    for (const Layer &layer : layers_) {
      const Matrix q = layer.query(x), k = layer.key(x), v = layer.value(x);
      int64_t first = 0;
      for (const Sentence &sentence : sentences) {
        const auto tokens = static_cast<int64_t>(sentence.size());
        self_attend(q[first], k[first], v[first], tokens, attended[first]);
        first += tokens;
      }
      x = layer.after_attention(layer.mix(attended, &x));
      x = layer.after_feed_forward(layer.down(layer.up(x, nullptr, WIDEN_ACTIVATION_GELU), &x));
    }
    return pool(x, sentences);
  }

 private:
  struct Layer {
    Dense query, key, value, mix, up, down;
    LayerNorm after_attention, after_feed_forward;
  };

  Matrix embed_tokens(const std::vector<Sentence> &sentences) const {
    int64_t count = 0;
    for (const Sentence &sentence : sentences) count += static_cast<int64_t>(sentence.size());
    Matrix x(count, kWidth);
    int64_t row = 0;
    for (const Sentence &sentence : sentences) {
      int64_t position = 0;
      for (const int64_t id : sentence) {
        if (id < 0 || id >= words_.rows) throw std::runtime_error("token ids run from 0 to 30521");
        if (position == positions_.rows) throw std::runtime_error("a sentence has over 512 tokens");
        for (int64_t i = 0; i < kWidth; ++i) {
          x[row][i] = words_[id][i] + segments_[0][i] + positions_[position][i];
        }
        ++row;
        ++position;
      }
    }
    return first_norm_(std::move(x));
  }

  Matrix words_, positions_, segments_;
  LayerNorm first_norm_;
  std::vector<Layer> layers_;
};
