#include "runtime/tables/reduce_spec.h"

#include <algorithm>

namespace widen {
namespace {

bool can_accumulate(widen_type acc, const Spec &spec) {
  // No float holds every i64, so the widest rounds them, as NumPy's mean does.
  if (acc == WIDEN_F64) return true;
  if (spec.op == WIDEN_REDUCE_MEAN && !is_float(acc)) return false;
  if (spec.op == WIDEN_REDUCE_PROD && acc == WIDEN_I32) return false;
  return info(acc).accumulator && holds(acc, spec.in);
}

widen_status check_accumulator(const Spec &spec, widen_error *error) {
  if (can_accumulate(spec.acc, spec)) return WIDEN_OK;
  const Text usable = type_names([&](const TypeInfo &t) { return can_accumulate(t.type, spec); });
  return WIDEN_INVALID(error, "%s cannot be the accumulator of a %s of %s; these can: %s",
                       info(spec.acc).name, reduce_op_name(spec.op).c_str(), info(spec.in).name,
                       usable.c_str());
}

widen_status complete_selection(Spec &spec, widen_error *error) {
  if (spec.acc != 0) {
    return WIDEN_INVALID(error, "%s picks an element, so it has no accumulator; leave out acc",
                         reduce_op_name(spec.op).c_str());
  }
  if (spec.out == 0) spec.out = finds_index(spec.op) ? WIDEN_I64 : spec.in;
  if (!finds_index(spec.op) || is_integer(spec.out)) return WIDEN_OK;
  return WIDEN_INVALID(error, "%s gives an index, so out cannot be %s; it can be %s",
                       reduce_op_name(spec.op).c_str(), info(spec.out).name,
                       type_names([](const TypeInfo &t) { return t.is_integer(); }).c_str());
}

}  // namespace

Text reduce_op_name(widen_reduce_op op) {
  Text name;
  add_choice(name, kReduceOpChoices, op);
  return name;
}

static widen_status complete_reduce(Spec &spec, widen_error *error) {
  if (!is_reduce_op(spec.op)) {
    return WIDEN_INVALID(error, "a reduction needs an op, one of %s", kReduceOpChoices + 1);
  }
  if (spec.in == 0) {
    return WIDEN_INVALID(error, "in has no type; a reduction's input can be %s",
                         type_names().c_str());
  }
  if (selects(spec.op)) return complete_selection(spec, error);
  if (spec.acc == 0) spec.acc = default_accumulator(spec);
  if (spec.out == 0) spec.out = spec.acc;
  return check_accumulator(spec, error);
}

static widen_type default_reduce_accumulator(const Spec &spec) {
  if (selects(spec.op)) return WIDEN_NO_TYPE;
  if (is_float(spec.in)) return spec.in == WIDEN_F64 ? WIDEN_F64 : WIDEN_F32;
  // A caller who asks for a float wants its range.
  const bool soon_overflows =
      spec.op == WIDEN_REDUCE_PROD || (spec.op == WIDEN_REDUCE_SUMSQ && info(spec.in).bytes() >= 4);
  const bool wants_float = soon_overflows && spec.out != WIDEN_NO_TYPE && is_float(spec.out);
  return spec.op == WIDEN_REDUCE_MEAN || wants_float ? WIDEN_F64 : WIDEN_I64;
}

const Rules reduce_rules = {.complete = complete_reduce,
                            .default_accumulator = default_reduce_accumulator};

int64_t longest_line(const Spec &spec) {
  if (finds_index(spec.op)) return spec.out == WIDEN_I64 ? INT64_MAX : info(spec.out).highest() + 1;
  if (!is_integer(spec.acc) || wraps_in_i64(spec)) return INT64_MAX;
  const TypeInfo &in = info(spec.in);
  const TypeInfo &acc = info(spec.acc);
  if (spec.op == WIDEN_REDUCE_SUMSQ) {
    const int64_t largest = std::max(-in.lowest(), in.highest());
    return acc.highest() / largest / largest;
  }
  return in.lowest() < 0 ? acc.lowest() / in.lowest() : acc.highest() / in.highest();
}

widen_status resolve_axes(widen_reduce_op op, int rank, const int32_t *axes, int32_t count,
                          AxisSet &resolved, widen_error *error) {
  if (count < 0) return WIDEN_INVALID(error, "axis_count is %d; it cannot be negative", count);
  if (count > 0 && axes == nullptr) {
    return WIDEN_INVALID(error, "axes is NULL, but axis_count is %d", count);
  }
  resolved = count == 0 ? (AxisSet{1} << rank) - 1 : 0;
  for (const int32_t *given = axes; given < axes + count; ++given) {
    if (rank == 0) return WIDEN_INVALID(error, "axis %d does not exist: in has rank 0", *given);
    if (*given < -rank || *given >= rank) {
      return WIDEN_INVALID(error, "axis %d does not exist: in has rank %d, so use %d to %d", *given,
                           rank, -rank, rank - 1);
    }
    const int axis = *given < 0 ? *given + rank : *given;
    if (has_axis(resolved, axis)) {
      return WIDEN_INVALID(error, "axis %d is repeated (%d names it too); give each axis once",
                           axis, axis - rank);
    }
    resolved |= AxisSet{1} << axis;
  }
  if (op != WIDEN_REDUCE_CUMSUM || __builtin_popcount(resolved) == 1) return WIDEN_OK;
  return WIDEN_INVALID(error, "cumsum runs along one axis, not %d; name exactly one axis",
                       __builtin_popcount(resolved));
}

int reduced_shape(widen_reduce_op op, const int64_t *shape, int rank, AxisSet axes, bool keepdims,
                  int64_t *result) {
  int kept = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (op == WIDEN_REDUCE_CUMSUM || !has_axis(axes, axis)) {
      result[kept++] = shape[axis];
    } else if (keepdims) {
      result[kept++] = 1;
    }
  }
  return kept;
}

}  // namespace widen
