#include "runtime/core/reduce_call.h"

#include <algorithm>
#include <cinttypes>

#include "runtime/core/overlap.h"

namespace widen {
namespace {

View pick_axes(const View &view, AxisSet axes) {
  View picked = view;
  picked.rank = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    if (!has_axis(axes, axis)) continue;
    picked.shape[picked.rank] = view.shape[axis];
    picked.strides[picked.rank++] = view.strides[axis];
  }
  return picked;
}

widen_status check_out_shape(widen_reduce_op op, const View &in, const View &out, AxisSet axes,
                             widen_error *error) {
  View dropped;
  View kept;
  dropped.rank = reduced_shape(op, in.shape, in.rank, axes, false, dropped.shape);
  kept.rank = reduced_shape(op, in.shape, in.rank, axes, true, kept.shape);
  if (same_shape(out, dropped) || same_shape(out, kept)) return WIDEN_OK;
  Text shapes = shape_text(dropped);
  if (kept.rank != dropped.rank) shapes.add(" or %s", shape_text(kept).c_str());
  return WIDEN_INVALID(error, "out has shape %s, but this %s of %s gives %s",
                       shape_text(out).c_str(), reduce_op_name(op).c_str(), shape_text(in).c_str(),
                       shapes.c_str());
}

widen_status check_length(const Spec &spec, int64_t length, widen_error *error) {
  if (length == 0 && selects(spec.op)) {
    return WIDEN_INVALID(error, "%s needs at least one element, but a reduced axis of in is empty",
                         reduce_op_name(spec.op).c_str());
  }
  if (length <= longest_line(spec)) return WIDEN_OK;
  const bool index = finds_index(spec.op);
  const widen_type limited = index ? spec.out : spec.acc;
  return fail(error, WIDEN_COULD_OVERFLOW,
              "%s of %" PRId64 " %s values could overflow %s, which allows %" PRId64 "; use %s=%s",
              reduce_op_name(spec.op).c_str(), length, info(spec.in).name, info(limited).name,
              longest_line(spec), index ? "out" : "acc", limited == WIDEN_I64 ? "f64" : "i64");
}

}  // namespace

View ReduceCall::in() const {
  View all = lines;
  std::copy_n(line.shape, line.rank, all.shape + lines.rank);
  std::copy_n(line.strides, line.rank, all.strides + lines.rank);
  all.rank += line.rank;
  return all;
}

widen_status check_reduce(const widen_reduce_args &args, ReduceCall &call, widen_error *error) {
  View in;
  View out;
  WIDEN_TRY(require_view(args.in, "in", in, error));
  WIDEN_TRY(require_view(args.out, "out", out, error));
  if (!is_reduce_op(args.op)) {
    return WIDEN_INVALID(error, "op is %d, which is no widen_reduce_op", args.op);
  }
  if (args.accumulator != WIDEN_NO_TYPE && !is_type(args.accumulator)) {
    return WIDEN_INVALID(error, "accumulator is %d, which is no widen_type", args.accumulator);
  }
  call.spec.kind = kReduce;
  call.spec.op = args.op;
  call.spec.in = in.type;
  call.spec.acc = args.accumulator;
  call.spec.out = out.type;
  WIDEN_TRY(complete(call.spec, error));

  AxisSet axes = 0;
  WIDEN_TRY(resolve_axes(args.op, in.rank, args.axes, args.axis_count, axes, error));
  WIDEN_TRY(check_out_shape(args.op, in, out, axes, error));
  call.lines = pick_axes(in, ~axes);
  call.line = pick_axes(in, axes);
  call.out = out.rank == in.rank ? pick_axes(out, ~axes) : out;
  if (args.op == WIDEN_REDUCE_CUMSUM) call.out_step = pick_axes(out, axes).strides[0];
  WIDEN_TRY(check_length(call.spec, call.line.elements(), error));

  WIDEN_TRY(check_data(in, "in", error));
  WIDEN_TRY(check_data(out, "out", error));
  WIDEN_TRY(check_no_self_overlap(out, error));
  return check_no_overlap(out, in, "in", error);
}

}  // namespace widen
