// How vectors whose lanes are columns read the records of a block format, and how the A that
// multiplies them is kept.
#pragma once

#include "generators/algorithms/gemm/quantized.h"
#include "generators/formats/blocks.h"
#include "schedules/lowering/cache.h"

namespace widen {

// Where a group of rounded A has what, in words. Its q come first, as the split for a tile takes
// them.
struct RoundedWords {
  RoundedWords(const BlockFormat &format, ByteDot instruction)
      : split(format, instruction), row_split(format, instruction, true) {}

  const GroupSplit split, row_split;
  const bool has_pairs = split.method == GroupSplit::kByPairs;
  const int step = has_pairs ? 2 * kGroupWords : kGroupWords;
  const int sums = step + 1;
  const int corrections = sums + (split.format.has_offset_factors() ? 2
                                  : split.format.has_offset()       ? 1
                                                                    : 0);
  // One row shares those, unless a tile folds.
  const int row_corrections = corrections + (split.folds ? split.corrections() : 0);
  const int count = row_corrections + (split.folds ? row_split : split).corrections();
};

// A word's even bytes, or its odd ones, as two u16.
inline Halide::Expr alternate_bytes(const Halide::Expr &word, const Halide::Expr &odd) {
  return Halide::select(odd, word >> 8, word) & 0x00FF00FF;
}

// A strip is the columns of one vector.
class RecordReader {
 public:
  // The caller works on `columns` side by side, and then on the next as many.
  RecordReader(const GemmInputs &inputs, int lanes, int columns, int prefetch_bytes,
               Cache into = Cache::kL2);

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
  const int lanes_, columns_, prefetch_bytes_;
  const Cache into_;
};

}  // namespace widen
