// What one reduction does to its values, in whatever order it is given them.
#pragma once

#include <vector>

#include "Halide.h"
#include "generators/formats/conversions.h"
#include "runtime/tables/reduce_variants.h"

namespace widen {

// A running result: a value or a key, and any part of second_type().
using State = std::vector<Halide::Expr>;

State state_of(const Halide::FuncRef &stage);

class Operation {
 public:
  Operation(const Spec &spec, Conversions conversions) : spec_(spec), conversions_(conversions) {}

  const Spec &spec() const { return spec_; }
  // For argmin and argmax: finds the greatest key, but not where it is.
  Operation without_positions() const;

  // The state of no elements, at each stage. The first two take the narrowest types that give the
  // accumulator's bits, since more of those fit in a vector.
  State empty_lane(BlockShape shape) const;
  State empty_block(BlockShape shape) const;
  State empty_partial() const;

  // A stored element in the accumulator's type.
  Halide::Expr widen(const Halide::Expr &stored) const;
  // Adds a stored element to a lane, at a later step than any so far.
  State take(const State &lane, const Halide::Expr &stored, const Halide::Expr &step) const;
  // Whether the sum is of squares of bytes, and exact, so that a dot instruction can take two.
  bool takes_pairs() const;
  // Both are blocks, or both are partials.
  State combine(const State &first, const State &second) const;

  // Step s of the lane is position first + s * spacing of the block.
  State lane_to_block(const State &lane, BlockShape shape, const Halide::Expr &first,
                      const Halide::Expr &spacing) const;
  State block_to_partial(const State &block, const Halide::Expr &first) const;
  // The stored result of a line of `length` elements.
  Halide::Expr finish(const State &state, const Halide::Expr &length) const;

 private:
  // Unsigned if the sums may wrap, which Halide lets no signed one do.
  Halide::Type partial_value_type() const;
  State empty_sum(int count) const;

  Spec spec_;
  Conversions conversions_;
  bool has_positions_ = finds_index(spec_.op);
};

}  // namespace widen
