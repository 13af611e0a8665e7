#include <algorithm>

#include "runtime/core/float_mode.h"
#include "runtime/core/gpu_calls.h"
#include "runtime/core/overlap.h"
#include "runtime/core/pipeline_call.h"
#include "runtime/ops/cast/blocks.h"
#include "runtime/ops/entry_points.h"
#include "runtime/reference/convert.h"

namespace widen {
namespace {

// A task converts up to this many elements, which with their copies stay in L2.
constexpr int64_t kTaskElements = 16384;
// Shorter rows are gathered, so that the vectors are full.
constexpr int64_t kShortRow = 16;

struct Span {
  int64_t extent, in_stride, out_stride;
};

// Lists the fewest axes that cover both, from the innermost of out. At least two are left.
int simplify(View &in, View &out, Span *spans) {
  sort_axes(out, in);
  join_axes(out, in);
  int count = 0;
  for (int axis = out.rank - 1; axis >= 0; --axis) {
    spans[count++] = {out.shape[axis], in.strides[axis], out.strides[axis]};
  }
  if (count == 1) spans[count++] = {1, 1, 1};
  return count;
}

// A tile of both tensors.
struct Piece {
  const char *in;
  char *out;
  Span columns, rows;
};

void cast_with_reference(const Spec &spec, const Piece &piece) {
  for (int64_t row = 0; row < piece.rows.extent; ++row) {
    for (int64_t column = 0; column < piece.columns.extent; ++column) {
      const int64_t from = row * piece.rows.in_stride + column * piece.columns.in_stride;
      const int64_t to = row * piece.rows.out_stride + column * piece.columns.out_stride;
      reference::convert(spec.in, piece.in + storage_bytes(spec.in, from), spec.out,
                         piece.out + storage_bytes(spec.out, to));
    }
  }
}

bool is_direct(int64_t column_stride, int64_t row_stride, const Span &columns, const Span &rows) {
  return column_stride == 1 && fits_stride(row_stride) &&
         (columns.extent >= kShortRow || rows.extent == 1);
}

// The pipeline takes contiguous rows, so a side with other strides passes through the workspace.
bool cast_with_pipeline(const Spec &spec, Pipeline pipeline, const Piece &piece, bool in_direct,
                        bool out_direct, Workspace workspace) {
  const Span &columns = piece.columns;
  const Span &rows = piece.rows;
  const int in_bytes = info(spec.in).bytes();
  const int out_bytes = info(spec.out).bytes();
  const int64_t count = rows.extent * columns.extent;
  char *in_copy = in_direct ? nullptr : workspace.take(count * in_bytes);
  char *out_copy = out_direct ? nullptr : workspace.take(count * out_bytes);
  if (!in_direct) {
    copy_matrix(piece.in, rows.in_stride, columns.in_stride, in_copy, columns.extent, 1,
                rows.extent, columns.extent, in_bytes);
  }
  const int64_t height = in_direct || out_direct ? rows.extent : 1;
  const Axis row{count / height, 1};
  PipelineCall call(workspace);
  call.buffer(in_direct ? piece.in : in_copy,
              {row, {height, in_direct ? rows.in_stride : row.extent}});
  call.buffer(out_direct ? piece.out : out_copy,
              {row, {height, out_direct ? rows.out_stride : row.extent}});
  if (!call.run(pipeline)) return false;
  if (!out_direct) {
    copy_matrix(out_copy, columns.extent, 1, piece.out, rows.out_stride, columns.out_stride,
                rows.extent, columns.extent, out_bytes);
  }
  return true;
}

widen_status run_cast(const Spec &spec, View in, View out, Pipeline pipeline,
                      const Execution &execution, widen_error *error) {
  Span spans[WIDEN_MAX_RANK];
  const int count = simplify(in, out, spans);
  const Span &columns = spans[0];
  const Span &rows = spans[1];
  const bool in_direct = is_direct(columns.in_stride, rows.in_stride, columns, rows);
  const bool out_direct = is_direct(columns.out_stride, rows.out_stride, columns, rows);
  // A transposed input is read in whole cache lines only if a piece has many rows.
  const int64_t least_height = in_direct ? 1 : std::min<int64_t>(rows.extent, 64);
  const int64_t width = std::min(columns.extent, kTaskElements / least_height);
  const int64_t height = std::min(rows.extent, kTaskElements / width);
  const int64_t across = divide_up(columns.extent, width);
  const int64_t down = divide_up(rows.extent, height);

  const auto task = [&](int64_t index, Workspace workspace) {
    int64_t from = 0;
    int64_t to = 0;
    const auto advance = [&](Span span, int64_t step) {
      const int64_t steps = divide_up(span.extent, step);
      const int64_t first = index % steps * step;
      index /= steps;
      from += first * span.in_stride;
      to += first * span.out_stride;
      span.extent = std::min(step, span.extent - first);
      return span;
    };
    Piece piece{nullptr, nullptr, advance(columns, width), advance(rows, height)};
    for (int axis = 2; axis < count; ++axis) advance(spans[axis], 1);
    piece.in = in.at(from);
    piece.out = out.at(to);
    if (pipeline == nullptr) cast_with_reference(spec, piece);
    return pipeline == nullptr ||
           cast_with_pipeline(spec, pipeline, piece, in_direct, out_direct, workspace);
  };
  const auto copy_bytes = [&](bool direct, widen_type type) {
    return direct ? 0 : round_up(storage_bytes(type, width * height), 64);
  };
  return execution.run(
      out.elements() / columns.extent / rows.extent * across * down,
      execution.threads_for(static_cast<double>(out.elements()), 4 * kTaskElements),
      copy_bytes(in_direct, spec.in) + copy_bytes(out_direct, spec.out), task, error);
}

}  // namespace

widen_status cast(const Library &library, const widen_cast_args *given, widen_error *error) {
  const ContractFloatMode mode;
  widen_cast_args args;
  WIDEN_TRY(read_sized(given, args, "widen_cast_args", error));
  Execution execution;
  WIDEN_TRY(execution.prepare(args.context, error));
  View in;
  View out;
  WIDEN_TRY(require_view(args.in, "in", in, error, Blocks::kAllowed));
  WIDEN_TRY(require_view(args.out, "out", out, error, Blocks::kAllowed));
  if (!same_shape(in, out)) {
    return WIDEN_INVALID(error, "in has shape %s, but out has shape %s", shape_text(in).c_str(),
                         shape_text(out).c_str());
  }
  if (out.elements() == 0) return WIDEN_OK;
  WIDEN_TRY(check_data(in, "in", error));
  WIDEN_TRY(check_data(out, "out", error));
  Spec spec;
  spec.kind = kCast;
  spec.in = in.type;
  spec.out = out.type;
  WIDEN_TRY(complete(spec, error));
  int record_axis = -1;
  if (is_block(in.type)) WIDEN_TRY(find_record_axis(in, "in", record_axis, error));
  if (is_block(out.type)) WIDEN_TRY(find_record_axis(out, "out", record_axis, error));
  WIDEN_TRY(check_no_self_overlap(as_bytes(out, record_axis), error));
  WIDEN_TRY(check_no_overlap(as_bytes(out, record_axis), as_bytes(in, record_axis), "in", error));

  widen_target target = execution.context().target;
  WIDEN_TRY(follow_device(in, "in", target, error));
  WIDEN_TRY(follow_device(out, "out", target, error));
  Selection selection;
  WIDEN_TRY(select_kernel(library, spec, target, selection, error, execution.context()));
  if (is_block(out.type) && in.device == WIDEN_DEVICE_CPU)
    WIDEN_TRY(check_scales_fit(in, out.type, record_axis, execution, error));
  if (const auto *gpu = selection.gpu()) {
    return gpu->cast(in, out, selection, execution.context(), error);
  }
  Pipeline pipeline = nullptr;
  if (selection.code != nullptr) WIDEN_TRY(selection.pipeline(0, pipeline, error));
  if (record_axis >= 0) return cast_blocks(in, out, record_axis, pipeline, execution, error);
  return run_cast(spec, in, out, pipeline, execution, error);
}

}  // namespace widen
