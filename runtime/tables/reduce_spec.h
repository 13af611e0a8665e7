// What a reduction's spec and axes mean: its types, and the shape of its result.
#pragma once

#include <cstdint>

#include "runtime/tables/spec.h"

namespace widen {

// In the order of widen_reduce_op. There is no default, so the value 0 has no name.
inline constexpr const char *kReduceOpChoices = "|sum|prod|mean|sumsq|min|max|argmin|argmax|cumsum";

constexpr bool is_reduce_op(widen_reduce_op op) {
  return op >= WIDEN_REDUCE_SUM && op <= WIDEN_REDUCE_CUMSUM;
}
constexpr bool finds_index(widen_reduce_op op) {
  return op == WIDEN_REDUCE_ARGMIN || op == WIDEN_REDUCE_ARGMAX;
}
// These pick an element, so they have no accumulator.
constexpr bool selects(widen_reduce_op op) {
  return op == WIDEN_REDUCE_MIN || op == WIDEN_REDUCE_MAX || finds_index(op);
}
constexpr bool seeks_least(widen_reduce_op op) {
  return op == WIDEN_REDUCE_MIN || op == WIDEN_REDUCE_ARGMIN;
}

// These have no wider type to run in, so their values decide whether a result fits, and not the
// line's length. They run modulo 2^64, which is exact if it does.
constexpr bool wraps_in_i64(const Spec &spec) {
  return spec.acc == WIDEN_I64 && (spec.in == WIDEN_I64 || spec.op == WIDEN_REDUCE_PROD ||
                                   (spec.op == WIDEN_REDUCE_SUMSQ && spec.in == WIDEN_I32));
}

Text reduce_op_name(widen_reduce_op op);

// The longest line whose worst case fits an integer accumulator, and whose last index fits out.
int64_t longest_line(const Spec &spec);

// A bit for each reduced axis.
using AxisSet = uint32_t;
constexpr bool has_axis(AxisSet axes, int axis) {
  return (axes >> axis & 1) != 0;
}

// Checks a caller's list of axes against a rank. An empty list means every axis.
widen_status resolve_axes(widen_reduce_op op, int rank, const int32_t *axes, int32_t count,
                          AxisSet &resolved, widen_error *error);

// Writes the shape of the result, and returns its rank.
int reduced_shape(widen_reduce_op op, const int64_t *shape, int rank, AxisSet axes, bool keepdims,
                  int64_t *result);

}  // namespace widen
