#include "apps/verify/gemm_problem.h"

#include <cinttypes>
#include <cmath>
#include <utility>

#include "apps/verify/compare.h"
#include "runtime/core/gemm_call.h"
#include "runtime/core/view.h"
#include "runtime/ops/entry_points.h"

namespace widen::verify {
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

widen_gemm_args GemmProblem::args(const widen_context &context) const {
  widen_gemm_args call = scalar_args(context);
  call.a = a.c_tensor();
  call.b = b.c_tensor();
  call.out = out.c_tensor();
  call.accumulator = accumulator;
  call.order = order;
  call.batch_reduce = batch_reduce ? 1 : 0;
  call.activation = activation;
  call.c = c.c_tensor();
  call.bias = bias.c_tensor();
  call.a_scale = a_scale.c_tensor();
  call.b_scale = b_scale.c_tensor();
  call.a_zero = a_zero.c_tensor();
  call.b_zero = b_zero.c_tensor();
  return call;
}

widen_pack_args GemmProblem::pack_args(const widen_context &context) const {
  widen_pack_args call{};
  call.struct_size = sizeof(call);
  call.context = &context;
  call.b = b.c_tensor();
  call.a_type = a.type();
  call.accumulator = accumulator;
  return call;
}

std::string GemmProblem::text() const {
  std::string line = "a " + a.text() + ", b " + b.text() + ", out " + out.text();
  for (const auto &[name, tensor] : {std::pair{"c", &c},
                                     {"bias", &bias},
                                     {"a-scale", &a_scale},
                                     {"b-scale", &b_scale},
                                     {"a-zero", &a_zero},
                                     {"b-zero", &b_zero}}) {
    if (tensor->present()) line += std::string(", ") + name + " " + tensor->text();
  }
  Text options;
  if (c.present() && &c.memory() == &out.memory()) options.add(", c is out");
  for (const auto &[name, value] : {std::pair{"alpha", alpha},
                                    {"beta", beta},
                                    {"scale", scale},
                                    {"clamp-min", clamp_min},
                                    {"clamp-max", clamp_max}}) {
    if (value) options.add(", %s %.17g", name, *value);
  }
  if (out_zero) options.add(", out-zero %" PRId64, *out_zero);
  for (const auto &[name, on] : {std::pair{"relu", activation == WIDEN_ACTIVATION_RELU},
                                 {"gelu", activation == WIDEN_ACTIVATION_GELU},
                                 {"order any", order == WIDEN_ORDER_ANY},
                                 {"batch-reduce", batch_reduce},
                                 {"b packed", packs_b}}) {
    if (on) options.add(", %s", name);
  }
  return line + options.c_str();
}

widen_status GemmProblem::run(const Library &library, const widen_context &context,
                              widen_error *error) const {
  if (!packs_b) {
    const widen_gemm_args call = args(context);
    return gemm(library, &call, error);
  }
  std::unique_ptr<GuardedMemory> packed;
  WIDEN_TRY(pack(library, pack_args(context), packed, error));
  return run_packed(library, context, *packed, error);
}

widen_status GemmProblem::run_packed(const Library &library, const widen_context &context,
                                     const GuardedMemory &packed, widen_error *error) const {
  widen_gemm_args call = args(context);
  call.b = {};
  call.packed_b = packed.data();
  call.packed_b_size = packed.size();
  return gemm(library, &call, error);
}

widen_status GemmProblem::run_reference(widen_error *error) const {
  GemmProblem plain = *this;
  plain.packs_b = false;
  plain.order = WIDEN_ORDER_FIXED;
  return plain.run(with_reference(), make_context(WIDEN_TARGET_REFERENCE), error);
}

// Any order of K additions is within K u sum|a||b| of the exact sum, to first order, and so is the
// reference's. The epilogue scales that distance, and rounds a few more times.
std::vector<double> GemmProblem::tolerances(const Tensor &expected) const {
  Spec spec;
  spec.a = a.type();
  spec.b = b.type();
  const TypeInfo &sum_type = info(accumulator != 0 ? accumulator : default_accumulator(spec));
  if (order == WIDEN_ORDER_FIXED || !sum_type.is_float()) return {};
  const double epsilon = std::ldexp(1, -sum_type.fraction_bits());
  const auto [sums, terms] = absolute_sums(*this);
  const std::vector<double> row_scales = magnitudes(a_scale, out.shape(), -2, 1);
  const std::vector<double> column_scales = magnitudes(b_scale, out.shape(), -1, 1);
  const std::vector<double> biases = magnitudes(bias, out.shape(), -1, 0);
  std::vector<double> found = expected.values();
  for (size_t at = 0; at < found.size(); ++at) {
    const double scaled = std::abs(sums[at] * scale.value_or(1) * alpha.value_or(1)) *
                          row_scales[at] * column_scales[at];
    // beta * C is no larger than the other terms and the result together.
    const double largest = scaled + biases[at] + std::abs(found[at]);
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

widen_status pack(const Library &library, widen_pack_args args,
                  std::unique_ptr<GuardedMemory> &packed, widen_error *error) {
  constexpr int64_t kAlignment = 8;
  size_t size = 0;
  args.packed_size = &size;
  WIDEN_TRY(gemm_pack(library, &args, error));
  packed = std::make_unique<GuardedMemory>(round_up(static_cast<int64_t>(size), kAlignment));
  // Stale bytes must not matter. These are NaN in every float type.
  std::fill(packed->begin(), packed->end(), '\xFF');
  args.packed = packed->data();
  args.packed_capacity = size;
  WIDEN_TRY(gemm_pack(library, &args, error));
  packed->forbid_writes();
  return WIDEN_OK;
}

}  // namespace widen::verify
