// What the specs of softmax, norm and attention mean, and what their pipelines and the runtime
// agree on.
#pragma once

#include <cmath>

#include "runtime/tables/spec.h"

namespace widen {

// In the order of widen_norm_op. There is no default, so the value 0 has no name.
inline constexpr const char *kNormOpChoices = "|rms|layer";

constexpr bool is_row_type(const TypeInfo &type) {
  return type.type == WIDEN_F32 || type.type == WIDEN_F16 || type.type == WIDEN_BF16;
}

inline constexpr double kDefaultEps = 1e-5;
inline double default_scale(int64_t depth) {
  return depth > 0 ? 1 / std::sqrt(static_cast<double>(depth)) : 1;
}

// No pipeline sums more elements.
inline constexpr int kLongestRow = 1 << 24;
// So many values of V below 2 to this power cannot overflow their sum.
inline constexpr int kLeastHugeExponent = 100;

// Short rows go through each pass together, so that their chains of additions overlap.
inline constexpr int kMostStripRows = 16;
inline constexpr int kStripElements = 2048;

// A band is the queries that go through these together: some heads of one group, at some positions.
// Its row r is head r % heads at position r / heads.
enum AttentionVariant : int32_t {
  kScores,     // (key, row), before the scale
  kFewScores,  // the same in tiles of kFewRows, for a K that reads_words()
  kWeights,    // exp(score - the row's largest), in their place; -0 for a hidden key
  kSums,       // (column, row, block): each block of keys' sum of weights times V
  kFewSums,    // the same in those tiles, for a V in place, whose dense rows are whole vectors
  kQuotients,  // the result, from the weights and those sums
  // The two kinds of sums again, which leave a hidden key's V out in place of multiplying it by 0,
  // and scale the rest.
  kSkippingSums,
  kFewSkippingSums,
};

inline constexpr int kAttentionBandRows = 48;
inline constexpr int kFewRows = 4;
inline constexpr int kFewColumns = 256;  // of V, at most

// Whether K can be transposed 16 bytes of each key at a time.
constexpr bool reads_words(widen_type k, int64_t depth, int64_t stride) {
  return stride == 1 && storage_bytes(k, depth) % 16 == 0;
}

}  // namespace widen
