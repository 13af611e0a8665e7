// The ways to run a planned GEMM.
#pragma once

#include <atomic>

#include "runtime/ops/gemm/plan.h"

namespace widen {

enum class TaskEnd {
  kDone,
  kShortOfRoom,     // the workspace was too small
  kMayHaveFlushed,  // the bf16 dot instruction met operands that it cannot be trusted with
};

TaskEnd run_task(const Product &product, const GemmPlan &plan, Pipeline pipeline, int64_t task,
                 Workspace workspace);

// If the plan watches, a task may set `flushed`, and leave the output unfinished.
widen_status run_tasks(const Product &product, const GemmPlan &plan, widen_error *error,
                       std::atomic<bool> *flushed = nullptr);

// With quantize-a, the threads round A once, into memory that they share, and then multiply.
widen_status run_quantized(const Product &product, const GemmPlan &plan, widen_error *error);

// For few outputs of a long float sum, lanes or threads take different blocks, whose sums are then
// added in order.
bool splits_sum(const Product &product, GemmVariant variant);
widen_status run_split_sum(const Product &product, GemmVariant variant, widen_error *error);

// The bf16 dot instruction flushes subnormals. Where that could matter, kGemmExact runs.
widen_status run_with_bf16_dot(const Product &product, GemmPlan plan, widen_error *error);
// Replaces what that instruction has written.
widen_status run_again_exactly(const Product &product, widen_error *error);
int32_t least_exponent_of_weights(const PackedHeader &header);

}  // namespace widen
