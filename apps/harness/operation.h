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

struct Operation {
  virtual ~Operation() = default;

  // A call that a kernel for `spec` covers. Its inputs are read-only.
  virtual std::unique_ptr<Problem> draw(const Spec &spec, const Sizes &sizes,
                                        Random &random) const = 0;

  // Takes every step of `spec`, with its extents and layouts.
  virtual Workload workload(const Spec &spec, const Dimensions &dimensions) const = 0;
  // The dimensions that workload() reads. Without a shape, it reads the batches.
  virtual bool takes_shape() const { return true; }
  virtual Shape usual_shape() const { return {4096, 4096}; }
  virtual bool takes_axes() const { return false; }

  // The few calls that show a kernel's speed, with axes of length `side`.
  using Survey = std::vector<std::pair<Spec, Dimensions>>;
  virtual Survey survey(const Spec &spec, int32_t side) const { return {{spec, {{side, side}}}}; }

  // Refuses a kernel that would refuse every call.
  virtual widen_status check_usable(const Spec & /*spec*/, widen_error * /*error*/) const {
    return WIDEN_OK;
  }
  // The flags and the name of a typical kernel, for `widen gen --help`.
  virtual const char *example() const = 0;
};

#define WIDEN_OPERATION_OF(kind, name) const Operation &name##_operation();
WIDEN_OPERATIONS(WIDEN_OPERATION_OF)
#undef WIDEN_OPERATION_OF

inline const Operation &operation(Kind kind) {
#define WIDEN_ROW(kind, name) name##_operation,
  constexpr const Operation &(*kRows[])() = {WIDEN_OPERATIONS(WIDEN_ROW)};
#undef WIDEN_ROW
  return kRows[kind]();
}

}  // namespace widen::harness
