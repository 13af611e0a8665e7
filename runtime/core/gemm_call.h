// A GEMM call, checked and in normal form.
#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/core/packed_weights.h"
#include "runtime/core/view.h"
#include "runtime/tables/spec.h"

namespace widen {

struct GemmCall {
  Spec spec;
  int64_t m, n, k;  // k is 0 if alpha is
  // a and b are broadcast to `batch_rank` batch axes. So are out and the rest, unless the batches
  // are reduced.
  int batch_rank;
  int64_t batches;  // of out
  int64_t reduced;  // batches in each sum
  View a, b, out;
  PackedWeights packed;
  // Absent if their step is skipped.
  View c, gate, bias, a_scale, b_scale, a_zero, b_zero;
  // Rounded to the epilogue's type, if that is a float.
  double scale = 1, alpha = 1, beta = 1, clamp_min = -INFINITY, clamp_max = INFINITY;
  // The clamp of an epilogue that stays in integers.
  int64_t integer_min = INT64_MIN, integer_max = INT64_MAX;
  int64_t out_zero = 0;
};

// Call in the contract's float mode. Every refusal that depends on the arguments alone is here.
widen_status check_gemm(const widen_gemm_args &args, GemmCall &call, widen_error *error);

// follow_device(), for each tensor.
widen_status follow_devices(const GemmCall &call, widen_target &target, widen_error *error);

// The GemmStep bits of the steps that the call takes.
uint32_t steps_of(const GemmCall &call);

// A scalar of the epilogue, as the bits of its type. `integer` is its value if that is i64.
uint64_t scalar_bits(const Spec &kernel, double value, int64_t integer = 0);

// Refuses an integer sum of `terms` products that could overflow. Each `reach` is the largest
// |operand - zero point|.
widen_status check_sum_fits(const Spec &spec, int64_t terms, int64_t a_reach, int64_t b_reach,
                            widen_error *error);

// The largest |value - zero| over an integer type's range.
constexpr int64_t reach(widen_type type, int64_t zero = 0) {
  const int64_t above = info(type).highest() - zero;
  const int64_t below = zero - info(type).lowest();
  return above > below ? above : below;
}

}  // namespace widen
