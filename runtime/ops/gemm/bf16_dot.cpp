// Whether the bf16 dot instruction gives a call the contract's bits, and what runs if not.
#include <algorithm>
#include <cstdlib>

#include "runtime/core/overlap.h"
#include "runtime/core/pipeline_call.h"
#include "runtime/ops/gemm/run.h"
#include "runtime/reference/gemm.h"

namespace widen {
namespace {

constexpr int64_t kTaskElements = int64_t{1} << 17;

// A view as a number of matrices, with no repeats, and with rows as long as they can be made.
struct Scanned {
  Scanned() = default;
  explicit Scanned(const View &operand) : view(without_repeats(operand)) {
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

// Reads each bf16 operand once, unless it is packed.
widen_status dot_is_exact(const Product &product, bool &exact, widen_error *error) {
  const GemmCall &call = product.call;
  const Execution &execution = product.execution;
  Pipeline pipeline = nullptr;
  WIDEN_TRY(product.selection.pipeline(kGemmScan, pipeline, error));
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

// The instruction runs on trust, unless a second run would have lost an input, or is likely.
bool scans_first(const GemmCall &call) {
  for (const View *input : {&call.c, &call.gate}) {
    if (input->present() && same_elements(*input, call.out)) return true;
  }
  if (!call.packed.present()) return false;
  const int32_t least = least_exponent_of_weights(call.packed.header);
  return !bf16_dot_is_exact(least, least);
}

}  // namespace

int32_t least_exponent_of_weights(const PackedHeader &header) {
  return header.type == WIDEN_BF16 ? header.least_exponent : least_exponent_of(header.type);
}

widen_status run_with_bf16_dot(const Product &product, GemmPlan plan, widen_error *error) {
  if (scans_first(product.call)) {
    bool exact = false;
    WIDEN_TRY(dot_is_exact(product, exact, error));
    return run_tasks(product, exact ? plan : plan_call(product, kGemmExact), error);
  }
  std::atomic<bool> flushed{false};
  plan.watches = true;
  WIDEN_TRY(run_tasks(product, plan, error, &flushed));
  return flushed ? run_again_exactly(product, error) : WIDEN_OK;
}

// The call may no longer be refused, so if memory is short, the reference runs, which needs none.
widen_status run_again_exactly(const Product &product, widen_error *error) {
  const widen_status status = run_tasks(product, plan_call(product, kGemmExact), error);
  if (status != WIDEN_OUT_OF_MEMORY) return status;
  return reference::gemm(product.call, product.execution, error);
}

}  // namespace widen
