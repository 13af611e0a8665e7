// Calls a pipeline on one task's share of a GEMM's output.
#include <algorithm>

#include "runtime/ops/gemm/arguments.h"
#include "runtime/ops/gemm/run.h"

namespace widen {
namespace {

// Stands in for each input that the kernel has and the call lacks. It is never written.
alignas(64) int64_t zeros[kMaxColumns];

using Argument = GemmArgument;
using Arguments = GemmArguments;

struct MacroTile {
  int64_t batch, top, left, rows, columns;
};

char *corner(const View &matrix, int64_t batch, int64_t top, int64_t left) {
  const int axes = matrix.rank - 2;
  return matrix.at(matrix.offset_of(batch, axes) + top * matrix.strides[axes] +
                   left * matrix.strides[axes + 1]);
}

void add_reduced_axes(const GemmCall &call, const View &operand, int count, Arguments &arguments) {
  for (int axis = call.batch_rank - 1; axis >= 0 && call.reduced > 1; --axis) {
    if (operand.shape[axis] == 1) continue;
    arguments.axis({operand.shape[axis], operand.strides[axis]});
    --count;
  }
  for (; count > 0; --count) arguments.axis({1, 0});
}

// Macro-tiles begin with a panel of packed weights.
void add_records(const GemmCall &call, const MacroTile &at, Arguments &arguments) {
  const bool packed = call.packed.present();
  const BlockFormat &format = block_format(call.b.type);
  const int64_t records = call.k / info(format.type).record_elements;
  const int64_t words = records * format.words();
  const int64_t panels = divide_up(at.columns, kBlockPanelColumns);
  const PackedHeader &header = call.packed.header;
  arguments[Argument::kB].buffer(
      call.k > 0 && !packed ? corner(call.b, at.batch, 0, at.left) : nullptr,
      {{at.columns, storage_bytes(format.type, call.b.strides[call.batch_rank + 1])},
       {storage_bytes(format.type, call.k), 1}});
  arguments[Argument::kPanels].buffer(
      packed ? call.packed.data + header.words_offset(0, at.left) : nullptr,
      {{kBlockPanelColumns, 1}, {words, kBlockPanelColumns}, {panels, words * kBlockPanelColumns}});
  arguments[Argument::kLoose].buffer(
      packed ? call.packed.data + header.loose_offset(0, at.left) : nullptr,
      {{kBlockPanelColumns, 1},
       {records, kBlockPanelColumns},
       {panels, records * kBlockPanelColumns}});
  arguments[Argument::kColumnSums].buffer(nullptr, {{at.columns, 1}});
  arguments[Argument::kBIsPacked].scalar(packed);
}

void add_panels(const PackedWeights &weights, const MacroTile &at, int64_t width,
                Arguments &arguments) {
  const PackedHeader &header = weights.header;
  const char *first = weights.data + sizeof(header) +
                      storage_bytes(header.type, at.left / width * header.panel_elements());
  const int64_t step = width * header.step_length;
  arguments[Argument::kBIsPacked].scalar(true);
  // The extents are those of all the weights: a kernel decides by them whether to prefetch.
  arguments[Argument::kPanels].buffer(
      first, {{step, 1}, {header.steps(), step}, {header.panels(), header.panel_elements()}});
  arguments[Argument::kColumnSums].buffer(
      is_integer(header.type) ? weights.data + header.sums_offset() + at.left * 8 : nullptr,
      {{at.columns, 1}});
}

void add_operands(const Product &product, const GemmPlan &plan, const MacroTile &at,
                  Arguments &arguments) {
  const GemmCall &call = product.call;
  const int reduced_axes = batch_axes(product.kernel(), plan.variant);
  const Strides a(call.a);
  arguments.matrix(Argument::kA, {call.k > 0 ? corner(call.a, at.batch, at.top, 0) : nullptr,
                                  {at.rows, a.row},
                                  {call.k, a.column}});
  add_reduced_axes(call, call.a, reduced_axes, arguments);
  if (arguments.has(Argument::kRoundedA)) {
    const int64_t words = product.geometry().packed_bytes / 4;
    arguments[Argument::kRoundedA].buffer(
        plan.rounded_a, {{words, 1}, {at.rows, words}, {call.k / kGroupLength, plan.rows * words}});
  }
  if (is_block(call.b.type)) return add_records(call, at, arguments);

  const bool packed = call.packed.present();
  const int64_t width = product.geometry().panel_columns;
  const Strides strides(call.b);
  const GemmMatrix b{call.k > 0 && !packed ? corner(call.b, at.batch, 0, at.left) : nullptr,
                     {call.k, strides.row},
                     {at.columns, strides.column}};
  packed ? arguments.matrix(Argument::kB, b) : arguments.unpacked_b(b, width);
  add_reduced_axes(call, call.b, reduced_axes, arguments);
  if (packed) add_panels(call.packed, at, width, arguments);
  if (plan.block_sums == nullptr) return;
  arguments[Argument::kPanels].buffer(
      plan.block_sums + at.batch * block_sum_bytes(call),
      {{call.n, 1}, {call.m, call.n}, {divide_up(call.k, kFloatBlock), call.m * call.n}});
}

void add_vectors(const GemmCall &call, const MacroTile &at, Arguments &arguments) {
  const auto add = [&](Argument which, const View &vector, int64_t first, int64_t count) {
    if (!arguments.has(which)) return;
    if (!vector.present())
      return arguments[which].buffer(zeros, {{count, count <= kMaxColumns ? 1 : 0}});
    const int64_t stride = vector.strides[vector.rank - 1];
    arguments[which].buffer(vector.at(vector.offset_of(at.batch, vector.rank - 1) + first * stride),
                            {{count, stride}});
  };
  add(Argument::kAZero, call.a_zero, at.top, at.rows);
  add(Argument::kBZero, call.b_zero, at.left, at.columns);
  add(Argument::kAScale, call.a_scale, at.top, at.rows);
  add(Argument::kBScale, call.b_scale, at.left, at.columns);
  add(Argument::kBias, call.bias, at.left, at.columns);
}

// C, or the gate.
void add_matrix(const View &matrix, const MacroTile &at, char *copy, PipelineCall &to) {
  if (!matrix.present()) return to.buffer(zeros, {{at.columns, 1}, {at.rows, 0}});
  const Strides strides(matrix);
  const char *first = corner(matrix, at.batch, at.top, at.left);
  if (copy == nullptr) return to.buffer(first, {{at.columns, 1}, {at.rows, strides.row}});
  copy_matrix(first, strides.row, strides.column, copy, at.columns, 1, at.rows, at.columns,
              info(matrix.type).bytes());
  to.buffer(copy, {{at.columns, 1}, {at.rows, at.columns}});
}

void add_scalars(const GemmCall &call, const Spec &kernel, Arguments &arguments) {
  const auto add = [&](Argument which, double value, int64_t integer = 0) {
    if (arguments.has(which)) arguments[which].scalar(scalar_bits(kernel, value, integer));
  };
  add(Argument::kScale, call.scale);
  add(Argument::kAlpha, call.alpha);
  add(Argument::kBeta, call.beta);
  add(Argument::kClampMin, call.clamp_min, call.integer_min);
  add(Argument::kClampMax, call.clamp_max, call.integer_max);
  if (arguments.has(Argument::kOutZero)) arguments[Argument::kOutZero].scalar(call.out_zero);
  arguments[Argument::kSteps].scalar(steps_of(call));
}

struct Copies {
  char *out, *c, *gate;  // NULL where the pipeline takes the matrix itself
};

void add_arguments(const Product &product, const GemmPlan &plan, const MacroTile &at,
                   const Copies &copies, Arguments &arguments) {
  const GemmCall &call = product.call;
  add_operands(product, plan, at, arguments);
  add_vectors(call, at, arguments);
  if (arguments.has(Argument::kC)) add_matrix(call.c, at, copies.c, arguments[Argument::kC]);
  if (arguments.has(Argument::kGate))
    add_matrix(call.gate, at, copies.gate, arguments[Argument::kGate]);
  add_scalars(call, product.kernel(), arguments);
  if (copies.out != nullptr)
    return arguments[Argument::kOut].buffer(copies.out, {{at.columns, 1}, {at.rows, at.columns}});
  arguments[Argument::kOut].buffer(corner(call.out, at.batch, at.top, at.left),
                                   {{at.columns, 1}, {at.rows, Strides(call.out).row}});
}

// The task's first macro-tile, and the number of batches in which it computes that.
MacroTile locate(const GemmCall &call, const GemmPlan &plan, int64_t task, int64_t &batches) {
  batches = 1;
  if (plan.down * plan.across > 1) {
    const int64_t top = task / plan.across % plan.down * plan.rows;
    const int64_t left = task % plan.across * plan.columns;
    return {task / plan.across / plan.down, top, left, std::min(plan.rows, call.m - top),
            std::min(plan.columns, call.n - left)};
  }
  if (plan.run == 1) return {task, 0, 0, call.m, call.n};
  const int64_t runs = divide_up(plan.series, plan.run);
  const int64_t first = task % runs * plan.run;
  batches = std::min(plan.run, plan.series - first);
  return {task / runs * plan.series + first, 0, 0, call.m, call.n};
}

}  // namespace

TaskEnd run_task(const Product &product, const GemmPlan &plan, Pipeline pipeline, int64_t task,
                 Workspace workspace) {
  const GemmCall &call = product.call;
  const Spec &kernel = product.kernel();
  int64_t batches = 0;
  const MacroTile at = locate(call, plan, task, batches);
  const int out_bytes = info(kernel.out).bytes();
  const auto room = [&](bool is_copied, widen_type type) {
    return is_copied ? workspace.take(storage_bytes(type, at.rows * at.columns)) : nullptr;
  };
  const Copies copies{room(plan.copies_out, kernel.out), room(plan.copies_c, kernel.c),
                      room(plan.copies_gate, kernel.gate)};
  Arguments arguments(GemmSignature(kernel), workspace);
  add_arguments(product, plan, at, copies, arguments);
  PipelineCall::Steps steps;
  if (batches > 1) {
    Arguments second(GemmSignature(kernel), workspace);
    add_arguments(product, plan, {at.batch + 1, 0, 0, at.rows, at.columns}, copies, second);
    arguments.measure_steps_to(second, steps);
  }
  if (plan.watches && call.packed.present())
    arguments.know_least_exponent_of_b(least_exponent_of_weights(call.packed.header));

  for (; true; arguments.take(steps)) {
    if (!arguments.run(pipeline)) return TaskEnd::kShortOfRoom;
    if (plan.watches && arguments.may_have_flushed()) return TaskEnd::kMayHaveFlushed;
    if (--batches == 0) break;
  }
  if (plan.copies_out) {
    const Strides strides(call.out);
    copy_matrix(copies.out, at.columns, 1, corner(call.out, at.batch, at.top, at.left), strides.row,
                strides.column, at.rows, at.columns, out_bytes);
  }
  return TaskEnd::kDone;
}

widen_status run_tasks(const Product &product, const GemmPlan &plan, widen_error *error,
                       std::atomic<bool> *flushed) {
  Pipeline pipeline = nullptr;
  WIDEN_TRY(product.selection.pipeline(plan.variant, pipeline, error));
  const auto task = [&](int64_t index, Workspace workspace) {
    if (plan.watches && flushed->load(std::memory_order_relaxed)) return true;
    const TaskEnd end = run_task(product, plan, pipeline, index, workspace);
    if (end == TaskEnd::kMayHaveFlushed) *flushed = true;
    return end != TaskEnd::kShortOfRoom;
  };
  return product.execution.run(plan.tasks, plan.threads, plan.workspace_bytes, task, error);
}

}  // namespace widen
