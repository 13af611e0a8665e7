#include "runtime/gemm/task.h"

#include <algorithm>

#include "runtime/pipeline_call.h"

namespace widen {
namespace {

// Stands in for each input that the kernel has and the call lacks. It is never written.
alignas(64) int64_t zeros[kMaxColumns];

struct Rectangle {
  int64_t batch, top, left, rows, columns;
};

char *corner(const View &matrix, int64_t batch, int64_t top, int64_t left) {
  const int axes = matrix.rank - 2;
  return matrix.at(matrix.offset_of(batch, axes) + top * matrix.strides[axes] +
                   left * matrix.strides[axes + 1]);
}

void add_reduced_axes(const GemmCall &call, const View &operand, int count,
                      PipelineCall &arguments) {
  for (int axis = call.batch_rank - 1; axis >= 0 && call.reduced > 1; --axis) {
    if (operand.shape[axis] == 1) continue;
    arguments.axis({operand.shape[axis], operand.strides[axis]});
    --count;
  }
  for (; count > 0; --count) arguments.axis({1, 0});
}

void add_operands(const GemmCall &call, const Selection &selection, GemmVariant variant,
                  const Rectangle &at, PipelineCall &arguments) {
  const int reduced_axes = batch_axes(selection.kernel->spec, variant);
  const bool packed = call.packed.present();
  const bool reads = call.k > 0;
  const Strides a(call.a);
  const Strides b(call.b);
  arguments.buffer(reads ? corner(call.a, at.batch, at.top, 0) : nullptr,
                   {{call.k, a.column}, {at.rows, a.row}});
  add_reduced_axes(call, call.a, reduced_axes, arguments);
  const char *b_corner = reads && !packed ? corner(call.b, at.batch, 0, at.left) : nullptr;
  arguments.buffer(b_corner, {{at.columns, b.column}, {call.k, b.row}});
  add_reduced_axes(call, call.b, reduced_axes, arguments);

  const int64_t width = selection.level->geometry.panel_columns;
  const PackedHeader &header = call.packed.header;
  if (packed) {
    const char *first = call.packed.data + sizeof(header) +
                        at.left / width * header.panel_elements() * info(header.type).bytes();
    const int64_t step = width * header.group;
    arguments.buffer(
        first, {{step, 1}, {header.groups(), step}, {header.panels(), header.panel_elements()}});
  } else {
    arguments.buffer(b_corner, {{width, 1}, {call.k, b.row}, {at.columns, width}});
  }
  const bool has_sums = packed && is_integer(header.type);
  arguments.buffer(has_sums ? call.packed.data + header.sums_offset() + at.left * 8 : nullptr,
                   {{at.columns, 1}});
  arguments.scalar(packed);
}

void add_vectors(const GemmCall &call, const Spec &kernel, const Rectangle &at,
                 PipelineCall &arguments) {
  const auto add = [&](int32_t in_kernel, const View &vector, int64_t first, int64_t count) {
    if (in_kernel == 0) return;
    if (!vector.present()) return arguments.buffer(zeros, {{count, count <= kMaxColumns ? 1 : 0}});
    const int64_t stride = vector.strides[vector.rank - 1];
    arguments.buffer(vector.at(vector.offset_of(at.batch, vector.rank - 1) + first * stride),
                     {{count, stride}});
  };
  add(kernel.a_zero, call.a_zero, at.top, at.rows);
  add(kernel.b_zero, call.b_zero, at.left, at.columns);
  add(kernel.a_scale, call.a_scale, at.top, at.rows);
  add(kernel.b_scale, call.b_scale, at.left, at.columns);
  add(kernel.bias, call.bias, at.left, at.columns);
}

void add_c(const GemmCall &call, const Rectangle &at, char *copy, PipelineCall &arguments) {
  if (!call.c.present()) return arguments.buffer(zeros, {{at.columns, 1}, {at.rows, 0}});
  const Strides strides(call.c);
  const char *first = corner(call.c, at.batch, at.top, at.left);
  if (copy == nullptr) return arguments.buffer(first, {{at.columns, 1}, {at.rows, strides.row}});
  copy_matrix(first, strides.row, strides.column, copy, at.columns, 1, at.rows, at.columns,
              info(call.c.type).bytes());
  arguments.buffer(copy, {{at.columns, 1}, {at.rows, at.columns}});
}

void add_scalars(const GemmCall &call, const Spec &kernel, PipelineCall &arguments) {
  const auto add = [&](bool in_kernel, double value, int64_t integer = 0) {
    if (!in_kernel) return;
    switch (epilogue_type(kernel)) {
      case WIDEN_F32: return arguments.scalar(static_cast<float>(value));
      case WIDEN_F64: return arguments.scalar(value);
      default: return arguments.scalar(integer);
    }
  };
  add(kernel.scale != 0, call.scale);
  add(kernel.alpha != 0, call.alpha);
  add(has_beta(kernel), call.beta);
  add(kernel.clamp != 0, call.clamp_min, call.integer_min);
  add(kernel.clamp != 0, call.clamp_max, call.integer_max);
  if (kernel.out_zero != 0) arguments.scalar(call.out_zero);
  arguments.scalar(steps_of(call));
}

}  // namespace

bool run_rectangle(const GemmCall &call, const Selection &selection, const GemmPlan &plan,
                   Pipeline pipeline, int64_t task, Workspace workspace) {
  const Spec &kernel = selection.kernel->spec;
  Rectangle at{task, 0, 0, call.m, call.n};
  if (plan.down * plan.across > 1) {
    at = {task / plan.across / plan.down, task / plan.across % plan.down * plan.rows,
          task % plan.across * plan.columns, 0, 0};
    at.rows = std::min(plan.rows, call.m - at.top);
    at.columns = std::min(plan.columns, call.n - at.left);
  }
  const int out_bytes = info(kernel.out).bytes();
  char *out = corner(call.out, at.batch, at.top, at.left);
  char *out_copy = plan.copies_out ? workspace.take(at.rows * at.columns * out_bytes) : nullptr;
  char *c_copy =
      plan.copies_c ? workspace.take(at.rows * at.columns * info(kernel.c).bytes()) : nullptr;

  PipelineCall arguments(workspace);
  add_operands(call, selection, plan.variant, at, arguments);
  add_vectors(call, kernel, at, arguments);
  if (kernel.c != 0) add_c(call, at, c_copy, arguments);
  add_scalars(call, kernel, arguments);
  const Strides strides(call.out);
  arguments.buffer(plan.copies_out ? out_copy : out,
                   {{at.columns, 1}, {at.rows, plan.copies_out ? at.columns : strides.row}});
  if (!arguments.run(pipeline)) return false;
  if (plan.copies_out) {
    copy_matrix(out_copy, at.columns, 1, out, strides.row, strides.column, at.rows, at.columns,
                out_bytes);
  }
  return true;
}

}  // namespace widen
