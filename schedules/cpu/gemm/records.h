// How vectors whose lanes are columns read the records of a block format, and how the A that
// multiplies them is kept.
#pragma once

#include "generators/algorithms/gemm/quantized.h"
#include "generators/formats/blocks.h"

namespace widen {

// A group of rounded A is its words of q, then these, and then its corrections.
enum RoundedWord { kStepWord = kGroupWords, kSumWord };
constexpr int correction_word(const BlockFormat &format, int correction) {
  return kSumWord + (format.has_offset_factors() ? 2 : format.has_offset() ? 1 : 0) + correction;
}

// A strip is the columns of one vector.
class RecordReader {
 public:
  // The caller works on `columns` side by side, and then on the next as many.
  RecordReader(const GemmInputs &inputs, int lanes, int columns);

  // Straight from packed weights.
  Record packed(const Halide::Expr &lane, const Halide::Expr &strip,
                const Halide::Expr &record) const;
  // `value`, and hints for the packed weights that are needed some time after this group.
  Halide::Expr with_packed_hints(Halide::Expr value, const Halide::Expr &strip,
                                 const Halide::Expr &group) const;

  // (lane, word, strip, record): a copy of B in any of the spec's layouts, or in `only`. It is
  // scheduled, apart from where it is computed.
  Halide::Func copy(BLayout only) const;
  Record copied(const Halide::Func &words, const Halide::Expr &lane, const Halide::Expr &strip,
                const Halide::Expr &record) const;

 private:
  using Expr = Halide::Expr;

  // The loose bytes count as a last word.
  Record record_of(const std::function<Expr(const Expr &word)> &word) const;
  Expr packed_word(const Expr &lane, const Expr &word, const Expr &strip, const Expr &record) const;
  Expr unpacked_word(const Expr &lane, const Expr &word, const Expr &strip,
                     const Expr &record) const;
  Expr packed_panel(const Expr &strip) const;

  const GemmInputs &inputs_;
  const BlockFormat &format_;
  const int lanes_, columns_;
};

}  // namespace widen
