// How a target's instructions multiply a group of codes by rounded A without overflow, and the form
// in which A is kept for that.
#pragma once

#include <vector>

#include "runtime/tables/block_formats.h"
#include "schedules/lowering/bytes.h"

namespace widen {

// A step is the four k of one word.
inline constexpr int kGroupSteps = kGroupLength / 4;

// The steps that are added before their sums are widened. A group's sum is that of its segments.
struct Segment {
  int first_step, steps;
  // It takes these bits of each raised code. Less `centre`, and times 2^shift, they are its share.
  int shift, bits, centre;
  int start_word;  // of A's group, which makes up for the centre; 0 if none need
};

// A group of A is these words, and then the segments' starts.
enum RoundedWord { kStepWord = kGroupSteps, kSumWord };

struct Segments {
  Segments(const BlockFormat &format, ByteDot instruction);

  ByteDot dot;
  std::vector<Segment> all;
  int words;  // of a group of A

  // The segment's operand, from a word of raised codes.
  Halide::Expr operand(const Segment &segment, const Halide::Expr &raised) const;
  // Its start, given the sum of q over its steps for each byte of their words.
  Halide::Expr start(const Segment &segment, const std::vector<Halide::Expr> &sums) const;
};

}  // namespace widen
