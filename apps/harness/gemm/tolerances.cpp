// How far a GEMM's result may lie from the reference's, where its order is not the contract's.
#include <algorithm>
#include <cmath>
#include <utility>

#include "apps/harness/compare.h"
#include "apps/harness/gemm/problem.h"
#include "runtime/core/gemm_call.h"
#include "runtime/reference/blocks.h"
#include "runtime/tables/gpu_program.h"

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
std::pair<std::vector<double>, int64_t> absolute_sums(const GemmProblem &gemm, double floor) {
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

// |scale x code| + |offset| for each weight of a block format.
Tensor sizes_of_weights(const Tensor &b) {
  const Tensor rows = b.with_axes_swapped();
  std::vector<double> sizes;
  for (const char *record : rows.elements()) {
    for (int first = 0; first < info(b.type()).record_elements; first += kGroupLength) {
      const reference::WeightGroup group(b.type(), record, first);
      for (int k = 0; k < kGroupLength; ++k) {
        sizes.push_back(std::abs(double{group.scale} * group.code(k)) +
                        std::abs(double{group.offset} * group.offset_factor(k)));
      }
    }
  }
  return Tensor(WIDEN_F64, rows.shape()).assign(sizes).with_axes_swapped();
}

// The size of each element after quantize-a. With `of_ties`, a whole step for those that an inexact
// division could round the other way, and 0 for the rest.
Tensor sizes_of_rounded(const Tensor &a, bool of_ties) {
  std::vector<double> values = a.values();
  for (auto group = values.begin(); group != values.end(); group += kGroupLength) {
    double step = 0;
    for (int k = 0; k < kGroupLength; ++k) step = std::max(step, std::abs(group[k]) / 127);
    for (int k = 0; k < kGroupLength; ++k) {
      const bool is_tie = std::abs(std::fmod(std::abs(group[k]) / step, 1) - 0.5) < 0x1p-12;
      group[k] = !of_ties ? std::abs(group[k]) + step : is_tie ? step : 0;
    }
  }
  return Tensor(WIDEN_F64, a.shape()).assign(values);
}

// Any order of K additions is within K u sum|a||b| of the exact sum, to first order, and so is the
// reference's. The epilogue scales that distance, and rounds a few more times.
struct Departure {
  double roundings = 1;  // for each term, in spacings
  double floor = 0;      // the least that an operand counts as
  // The same for every other value. So large that one rounding of it loses as much as a flush.
  double flush = 0;
};

std::vector<double> distances(const GemmProblem &gemm, const GemmCall &call, const Tensor &expected,
                              const Departure &departure) {
  const TypeInfo &type = info(epilogue_type(call.spec));
  const double epsilon = std::ldexp(1, -type.fraction_bits());
  const double flush = departure.flush;
  GemmProblem sizes = gemm;
  std::vector<double> ties(element_count(gemm.out.shape()));
  if (is_block(call.spec.b)) sizes.b = sizes_of_weights(gemm.b);
  if (gemm.quantize_a) {
    sizes.a = sizes_of_rounded(gemm.a, true);
    ties = absolute_sums(sizes, 0).first;
    sizes.a = sizes_of_rounded(gemm.a, false);
  }
  const auto [sums, terms] = absolute_sums(sizes, departure.floor);
  const Shape &shape = gemm.out.shape();
  const std::vector<double> row_scales = magnitudes(gemm.a_scale, shape, -2, 1);
  const std::vector<double> column_scales = magnitudes(gemm.b_scale, shape, -1, 1);
  const std::vector<double> biases = magnitudes(gemm.bias, shape, -1, 0);
  const std::vector<double> gates =
      (gemm.gate.present() ? gemm.gate.broadcast_to(shape) : gemm.gate).values_or(1);
  const double roundings =
      is_float(call.spec.acc) ? departure.roundings * static_cast<double>(terms) : 0;
  std::vector<double> found = expected.values();
  for (size_t at = 0; at < found.size(); ++at) {
    const double gate = std::abs(gates[at % gates.size()]);
    double scaled = sums[at] + flush;
    double peak = scaled;
    for (const double factor : {call.scale, row_scales[at], column_scales[at], call.alpha, gate}) {
      scaled = scaled * (std::abs(factor) + flush) + flush;
      ties[at] *= std::abs(factor);
      peak = std::max(peak, scaled);
    }
    // beta * C is no larger than the other terms and the result together.
    const double largest =
        scaled + (biases[at] + flush * std::abs(call.beta)) * gate + std::abs(found[at]);
    const double bound = epsilon * (roundings * scaled + kEpilogueRoundings * largest) + ties[at];
    found[at] = flush > 0 && peak >= std::ldexp(1, type.exponent_bias())
                    ? kAnyValue
                    : kSteepestActivation * bound + spacing(info(gemm.out.type()), found[at]);
  }
  return found;
}

}  // namespace

std::vector<double> GemmProblem::tolerances(const Tensor &expected, widen_target target) const {
  const widen_context context = make_context(WIDEN_TARGET_REFERENCE);
  GemmCall call;
  if (check_gemm(args(context), call, nullptr) != WIDEN_OK) return {};
  const TypeInfo &type = info(epilogue_type(call.spec));
  if (target == WIDEN_TARGET_VULKAN && type.is_float()) {
    // With quantize-a, what is flushed may be a step times a scale, of up to 2^20 products.
    const double floor =
        std::ldexp(quantize_a ? 0x1p22 : 4, type.fraction_bits() - type.exponent_bias());
    return distances(*this, call, expected, {1, floor, floor});
  }
  // Tensor cores line a few products up by their exponents, and truncate each.
  if (const widen_type taken = gpu::any_order_type(call.spec, target))
    return distances(*this, call, expected,
                     {2, taken == WIDEN_F16 ? 0x1p-14 : kF32Floor, kF32Floor});
  if (order == WIDEN_ORDER_FIXED || !is_float(call.spec.acc) || is_block(call.spec.b)) return {};
  return distances(*this, call, expected, {});
}

}  // namespace widen::harness
