// What the specs of softmax, norm and attention mean, and what their pipelines and the runtime
// agree on.
#pragma once

#include <cmath>

#include "runtime/tables/kernel.h"

namespace widen {

// In the order of widen_norm_op. There is no default, so the value 0 has no name.
inline constexpr const char *kNormOpChoices = "|rms|layer";

constexpr bool is_row_type(const TypeInfo &type) {
  return type.type == WIDEN_F32 || type.type == WIDEN_F16 || type.type == WIDEN_BF16;
}

// It adds nothing to the scores.
inline constexpr widen_type kBooleanMask = WIDEN_U8;

// The stored bits that hide a key: false, or -infinity.
constexpr uint32_t hiding_code(widen_type mask) {
  if (mask == kBooleanMask) return 0;
  return uint32_t{1} << (info(mask).storage_bits - 1) | info(mask).infinity_code();
}

inline constexpr double kDefaultEps = 1e-5;
// A softcap and its inverse are normal numbers.
inline constexpr float kLeastSoftcap = 0x1p-126F;
inline double default_scale(int64_t depth) {
  return depth > 0 ? 1 / std::sqrt(static_cast<double>(depth)) : 1;
}

// No pipeline sums more elements.
inline constexpr int kLongestRow = 1 << 24;

// Short rows go through each pass together, so that their chains of additions overlap.
inline constexpr int kMostStripRows = 16;
inline constexpr int kStripElements = 4096;

// A band is the queries that go through these together: some heads of one group, at some positions.
// Its row r is head r % heads at position r / heads.
enum AttentionVariant : int32_t {
  kScores,     // (key, row), times the scale
  kFewScores,  // the same in tiles of 4 rows, for a K that reads_words(), with D at most 256
  kWeights,    // of one row: exp(score - the largest), in their place, and their sum's inverse
  kSums,       // (column, row): one block's sum of weights times V, which it may scale
  kFewSums,    // the same in those tiles, for an unscaled V whose dense rows are whole vectors
  kQuotients,  // the result, from the blocks' sums and the inverses
  // The few- variants with lower and wider tiles.
  kTwoScores,
  kTwoSums,
  kBiases,  // of one row: its scores, capped and with the mask added, in their place
};

// The pipelines for a few rows, which wait for memory. They prefetch as many bytes as they read,
// from the offset `Ahead` on: in one stream if `IsStream`, and else in rows like their own.
struct FewRows {
  int rows;  // of the tile
  AttentionVariant scores, sums;
};
inline constexpr FewRows kFewRowVariants[] = {{2, kTwoScores, kTwoSums}, {4, kFewScores, kFewSums}};

// What a variant computes, and in which tile if that is kScores or kSums.
struct AttentionStep {
  constexpr AttentionStep(int variant, const Geometry &usual)
      : computes(variant), rows(usual.tile_rows), columns(usual.panel_columns) {
    for (const FewRows &few : kFewRowVariants) {
      if (variant != few.scores && variant != few.sums) continue;
      computes = variant == few.scores ? kScores : kSums;
      is_few = true;
      rows = few.rows;
      if (rows < 4) columns = 4 * usual.lanes;
    }
  }

  int computes, rows, columns;
  bool is_few = false;
};

constexpr bool has_biases(const Spec &spec) {
  return spec.softcap != 0 || is_float(spec.mask);
}

// exp is a long chain, so kWeights takes this many scores side by side. Its row is padded to that
// with -infinity.
constexpr int exp_width(int lanes) {
  return 4 * lanes;
}
// The keys that kSums takes at once: a block's, and among them others that have no weight.
inline constexpr int kMostSummedKeys = 768;
inline constexpr int kAttentionBandRows = 96;
// The pipelines ask for K and V this many keys early.
inline constexpr int kKeysAhead = 64;
inline constexpr int kFewColumns = 256;  // of V, at most

// Whether K can be transposed 16 bytes of each key at a time. Its keys must then fill their tiles.
constexpr bool reads_words(widen_type k, int64_t depth, int64_t stride) {
  return stride == 1 && storage_bytes(k, depth) % 16 == 0;
}

}  // namespace widen
