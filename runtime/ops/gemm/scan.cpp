#include "runtime/ops/gemm/scan.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "runtime/core/pipeline_call.h"
#include "runtime/ops/gemm/variant.h"

namespace widen {
namespace {

constexpr int64_t kTaskElements = int64_t{1} << 17;

// A view as a number of matrices, with no repeats, and with rows as long as they can be made.
struct Scanned {
  Scanned() = default;
  explicit Scanned(const View &operand) : view(operand) {
    for (int axis = 0; axis < view.rank; ++axis) {
      if (view.strides[axis] == 0) view.shape[axis] = 1;
    }
    const Strides strides(view);
    inner = {view.shape[view.rank - 1], strides.column};
    outer = {view.shape[view.rank - 2], strides.row};
    if (inner.extent == 1 || (outer.extent > 1 && llabs(outer.stride) < llabs(inner.stride)))
      std::swap(inner, outer);
    rows_in_task = std::max<int64_t>(kTaskElements / inner.extent, 1);
    pieces = divide_up(outer.extent, rows_in_task);
    tasks = view.elements() / inner.extent / outer.extent * pieces;
  }

  int32_t least_exponent(Pipeline pipeline, int64_t task, Workspace workspace) const {
    const int64_t first = task % pieces * rows_in_task;
    const int64_t rows = std::min(rows_in_task, outer.extent - first);
    const bool joins = outer.stride == inner.extent * inner.stride;
    int32_t least = 0;
    PipelineCall call(workspace);
    call.buffer(
        view.at(view.offset_of(task / pieces, view.rank - 2) + first * outer.stride),
        {{inner.extent * (joins ? rows : 1), inner.stride}, {joins ? 1 : rows, outer.stride}});
    call.buffer(&least, {});
    call.run(pipeline);
    return least;
  }

  View view;
  Axis inner{}, outer{};
  int64_t rows_in_task = 0, pieces = 0, tasks = 0;
};

// That of the least subnormal, once it is a bf16.
int32_t least_exponent_of(widen_type type) {
  return info(WIDEN_BF16).exponent_bias() + 1 - info(type).exponent_bias() -
         info(type).fraction_bits();
}

}  // namespace

int32_t least_exponent_of_weights(const PackedHeader &header) {
  return header.type == WIDEN_BF16 ? header.least_exponent : least_exponent_of(header.type);
}

widen_status dot_is_exact(const GemmCall &call, const Selection &selection,
                          const Execution &execution, bool &exact, widen_error *error) {
  Pipeline pipeline = nullptr;
  WIDEN_TRY(selection.pipeline(kGemmScan, pipeline, error));
  Scanned scanned[2];
  std::atomic<int32_t> least[2] = {kNoExponent, kNoExponent};
  double elements = 0;
  for (int side = 0; side < 2; ++side) {
    const View &operand = side == 0 ? call.a : call.b;
    if (operand.type != WIDEN_BF16) {
      least[side] = least_exponent_of(operand.type);
    } else if (side == 1 && call.packed.present()) {
      least[side] = call.packed.header.least_exponent;
    } else {
      scanned[side] = Scanned(operand);
      elements += static_cast<double>(scanned[side].view.elements());
    }
  }
  const auto task = [&](int64_t index, Workspace workspace) {
    const int side = index < scanned[0].tasks ? 0 : 1;
    const int32_t found =
        scanned[side].least_exponent(pipeline, index - side * scanned[0].tasks, workspace);
    for (int32_t seen = least[side];
         found < seen && !least[side].compare_exchange_weak(seen, found);) {
    }
    return true;
  };
  WIDEN_TRY(execution.run(scanned[0].tasks + scanned[1].tasks,
                          execution.threads_for(elements, kTaskElements), 0, task, error));
  exact = bf16_dot_is_exact(least[0], least[1]);
  return WIDEN_OK;
}

}  // namespace widen
