// All that the harness knows of an operation: how to make its problems.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "apps/harness/random.h"
#include "apps/harness/workload.h"

namespace widen::harness {

// What shapes are drawn around.
struct Sizes {
  std::vector<Geometry> geometries;  // of the tiles whose edges to meet; may be empty
  // Whether to cross cache blocks and give several threads work, which costs 100 times as much.
  bool large = false;
  // Whether the operands of a product are dense and aligned, as most real ones are.
  bool dense = false;
};

// What a spec leaves open of a call that is to be timed.
struct Dimensions {
  Shape shape = {};
  std::vector<int32_t> axes = {};
  int64_t batches = 1;
};

// The few calls that show a kernel's speed, with axes of length `side`.
using Survey = std::vector<std::pair<Spec, Dimensions>>;
inline Survey survey_square(const Spec &spec, int32_t side) {
  return {{spec, {{side, side}}}};
}

struct Operation {
  // The flags and the name of a typical kernel, for `widen gen --help`.
  const char *example;
  // A call that a kernel for `spec` covers. Its inputs are read-only.
  std::unique_ptr<Problem> (*draw)(const Spec &spec, const Sizes &sizes, Random &random);
  // Takes every step of `spec`, with its extents and layouts.
  Workload (*workload)(const Spec &spec, const Dimensions &dimensions);
  Survey (*survey)(const Spec &spec, int32_t side) = survey_square;
  Shape usual_shape = {4096, 4096};  // none if workload() reads the batches instead
  bool takes_axes = false;
  // If there is one, it refuses a kernel that would refuse every call.
  widen_status (*check_usable)(const Spec &spec, widen_error *error) = nullptr;
};

#define WIDEN_OPERATION_OF(kind, name) extern const Operation kind##Operation;
WIDEN_OPERATIONS(WIDEN_OPERATION_OF)
#undef WIDEN_OPERATION_OF

inline const Operation &operation(Kind kind) {
#define WIDEN_ROW(kind, name) &kind##Operation,
  constexpr const Operation *kRows[] = {WIDEN_OPERATIONS(WIDEN_ROW)};
#undef WIDEN_ROW
  return *kRows[kind];
}

}  // namespace widen::harness
