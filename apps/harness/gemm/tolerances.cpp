// How far a GEMM's result may lie from the reference's, where its order is not the contract's.
#include <algorithm>
#include <cmath>
#include <utility>

#include "apps/harness/compare.h"
#include "apps/harness/gemm/problem.h"
#include "runtime/core/gemm_call.h"

namespace widen::harness {
namespace {

constexpr double kSteepestActivation = 1.13;  // GELU's
constexpr int kEpilogueRoundings = 32;

// |tensor| at each element of `shape`, or `absent`. A vector lies along `axis`, which is -1 or -2.
std::vector<double> magnitudes(const Tensor &tensor, Shape shape, int axis, double absent) {
  std::vector<double> values(element_count(shape), absent);
  if (!tensor.present()) return values;
  // The other matrix axis goes first, where broadcasting adds it, and is then moved into place.
  const int rank = static_cast<int>(shape.size());
  const int other = rank + (axis == -1 ? -2 : -1);
  for (int at = other; at > 0; --at) std::swap(shape[at], shape[at - 1]);
  Tensor view = tensor.broadcast_to(shape);
  for (int at = 0; at < other; ++at) view = view.with_axes_swapped(at, at + 1);
  values = view.values();
  for (double &value : values) value = std::abs(value);
  return values;
}

// sum_k |a - a_zero| |b - b_zero| at each element of out, or more; and the number of terms. Each
// factor counts as at least `floor`.
std::pair<std::vector<double>, int64_t> absolute_sums(const GemmProblem &gemm, double floor = 0) {
  const int64_t m = gemm.a.shape().end()[-2];
  const int64_t k = gemm.a.shape().back();
  const int64_t n = gemm.b.shape().back();
  Shape batches(WIDEN_MAX_RANK - 2, 1);
  for (const Tensor *tensor : {&gemm.a, &gemm.b, &gemm.out}) {
    for (int axis = 1; axis <= tensor->rank() - 2; ++axis) {
      const int64_t extent = tensor->shape().end()[-2 - axis];
      if (extent != 1) batches.end()[-axis] = extent;
    }
  }
  const auto operand = [&](const Tensor &tensor, int64_t rows, int64_t columns, const Tensor &zero,
                           int axis) {
    Shape shape = batches;
    shape.insert(shape.end(), {rows, columns});
    std::vector<double> values = tensor.broadcast_to(shape).values();
    const std::vector<double> zeros = magnitudes(zero, shape, axis, 0);
    for (size_t at = 0; at < values.size(); ++at)
      values[at] = std::abs(values[at]) + zeros[at] + floor;
    return values;
  };
  const std::vector<double> a = operand(gemm.a, m, k, gemm.a_zero, -2);
  const std::vector<double> b = operand(gemm.b, k, n, gemm.b_zero, -1);
  std::vector<double> sums(element_count(gemm.out.shape()));
  for (int64_t row = 0; row < element_count(batches) * m; ++row) {
    double *sum = sums.data() + (gemm.batch_reduce ? row % m : row) * n;
    for (int64_t at = 0; at < k * n; ++at)
      sum[at % n] += a[row * k + at / n] * b[row / m * k * n + at];
  }
  return {sums, k * (gemm.batch_reduce ? element_count(batches) : 1)};
}

}  // namespace

// Any order of K additions is within K u sum|a||b| of the exact sum, to first order, and so is the
// reference's. The epilogue scales that distance, and rounds a few more times.
std::vector<double> GemmProblem::tolerances(const Tensor &expected) const {
  Spec spec;
  spec.a = a.type();
  spec.b = b.type();
  const TypeInfo &sum_type = info(accumulator != 0 ? accumulator : default_accumulator(spec));
  if (order == WIDEN_ORDER_FIXED || !sum_type.is_float() || is_block(spec.b)) return {};
  const double epsilon = std::ldexp(1, -sum_type.fraction_bits());
  const auto [sums, terms] = absolute_sums(*this);
  const std::vector<double> row_scales = magnitudes(a_scale, out.shape(), -2, 1);
  const std::vector<double> column_scales = magnitudes(b_scale, out.shape(), -1, 1);
  const std::vector<double> biases = magnitudes(bias, out.shape(), -1, 0);
  const std::vector<double> gates =
      (gate.present() ? gate.broadcast_to(out.shape()) : gate).values_or(1);
  std::vector<double> found = expected.values();
  for (size_t at = 0; at < found.size(); ++at) {
    const double gated = std::abs(gates[at % gates.size()]);
    const double scaled = std::abs(sums[at] * scale.value_or(1) * alpha.value_or(1)) *
                          row_scales[at] * column_scales[at] * gated;
    // beta * C is no larger than the other terms and the result together.
    const double largest = scaled + biases[at] * gated + std::abs(found[at]);
    found[at] = kSteepestActivation * epsilon *
                    (static_cast<double>(terms) * scaled + kEpilogueRoundings * largest) +
                spacing(info(out.type()), found[at]);
  }
  return found;
}

// As above. A flushed subnormal is covered by counting each factor as so large that one rounding
// of it would lose as much.
std::vector<double> GemmProblem::vulkan_tolerances(const Tensor &expected) const {
  const widen_context context = make_context(WIDEN_TARGET_REFERENCE);
  GemmCall call;
  if (check_gemm(args(context), call, nullptr) != WIDEN_OK) return {};
  const TypeInfo &type = info(epilogue_type(call.spec));
  if (!type.is_float()) return {};
  const double epsilon = std::ldexp(1, -type.fraction_bits());
  const double floor = std::ldexp(2 / epsilon, 1 - type.exponent_bias());
  const auto [sums, terms] = absolute_sums(*this, floor);
  const std::vector<double> row_scales = magnitudes(a_scale, out.shape(), -2, 1);
  const std::vector<double> column_scales = magnitudes(b_scale, out.shape(), -1, 1);
  const std::vector<double> biases = magnitudes(bias, out.shape(), -1, 0);
  const auto roundings = static_cast<double>(is_float(call.spec.acc) ? terms : 0);
  std::vector<double> found = expected.values();
  for (size_t at = 0; at < found.size(); ++at) {
    double scaled = sums[at] + floor;
    double peak = scaled;
    for (const double factor : {call.scale, row_scales[at], column_scales[at], call.alpha}) {
      scaled = scaled * (std::abs(factor) + floor) + floor;
      peak = std::max(peak, scaled);
    }
    const double largest = scaled + biases[at] + std::abs(found[at]) + floor * std::abs(call.beta);
    const double bound =
        kSteepestActivation * epsilon * (roundings * scaled + kEpilogueRoundings * largest);
    found[at] = peak >= std::ldexp(1, type.exponent_bias())
                    ? kAnyValue
                    : bound + spacing(info(out.type()), found[at]);
  }
  return found;
}

}  // namespace widen::harness
