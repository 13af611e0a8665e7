// The fixed order of reductions. Every Func is (line, position), or (line, lane, block).
#pragma once

#include <vector>

#include "Halide.h"
#include "generators/algorithms/reduce/operation.h"

namespace widen {

// `count` positions of any number of lines.
struct Sequence {
  Halide::Func values;
  Halide::Expr count;
};

// Combines each 16 neighbours, from left to right.
Sequence merge_neighbours(const Operation &operation, const Sequence &partials);

// Some of the steps of every lane. Each pass starts from the one before it.
struct LanePass {
  Halide::Func lanes;
  Halide::RDom steps;
  Halide::RDom all_steps;  // of a second update, if the plan asks for one
};

struct BlockStages {
  std::vector<LanePass> passes;
  Halide::Func lanes{"lanes"};  // its update takes the elements left over at the end of the line
  Halide::Func blocks{"blocks"};
  Halide::RDom rest, each_lane;
  Sequence partials;  // one for each block
};

// Where order matters, none of these changes a value.
struct BlockPlan {
  Halide::Expr lanes;  // at most as many as the BlockShape has
  int steps_per_pass;
  bool pairs_neighbours;  // if steps are paired: a lane takes two neighbours, not two of its own
  Halide::Expr origin;    // of positions
  // A pass that has all its steps takes them in an update of its own, with one condition for all.
  bool full_passes_apart = false;
};

// Each lane takes every lanes-th element of its block; then the lanes are combined in order.
BlockStages reduce_blocks(const Operation &operation, const Sequence &elements, BlockShape shape,
                          const BlockPlan &plan);

struct ScanStages {
  // running[l] sums nodes of 16^l elements, and starts again at every 16th of them.
  std::vector<Halide::Func> running;
  std::vector<Halide::RDom> runs;  // (place among the 16, node)
  Halide::Func sums{"sums"};       // its update adds the carries
  Halide::RDom each_carry;
  Halide::Func results{"results"};
  Halide::Func total{"total"};  // (line), without the carries
};

// The cumulative sums of up to 16^levels stored elements, to which any `carries` are then added.
ScanStages scan(const Operation &operation, const Sequence &elements, int levels,
                const Sequence &carries);

// The pure variables of the Funcs above.
struct ReduceVars {
  Halide::Var line{"line"}, position{"position"}, lane{"lane"};
};

}  // namespace widen
