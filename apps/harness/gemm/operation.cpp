#include "apps/harness/gemm/problem.h"
#include "apps/harness/values.h"
#include "runtime/core/gemm_call.h"

namespace widen::harness {
namespace {

Tensor matrices(widen_type type, int64_t batches, int64_t rows, int64_t columns,
                bool transposed = false) {
  Shape shape = transposed ? Shape{columns, rows} : Shape{rows, columns};
  if (batches > 1) shape.insert(shape.begin(), batches);
  return transposed ? ordinary(type, shape).with_axes_swapped() : ordinary(type, shape);
}

void add_epilogue(const Spec &spec, GemmProblem &gemm) {
  gemm.a_zero = ordinary(spec.a_zero != 0 ? spec.a : 0, {});
  gemm.b_zero = ordinary(spec.b_zero != 0 ? spec.b : 0, {spec.n});
  gemm.a_scale = ordinary(spec.a_scale, {spec.m});
  gemm.b_scale = ordinary(spec.b_scale, {spec.n});
  gemm.bias = ordinary(spec.bias, {spec.n});
  gemm.c = ordinary(spec.c, gemm.out.shape());
  gemm.gate = ordinary(spec.gate, gemm.out.shape());
  if (spec.activation != kAnyActivation) gemm.activation = spec.activation;
  if (spec.scale != 0) gemm.scale = 0x1p-10;
  if (spec.alpha != 0) gemm.alpha = 0.5;
  if (spec.clamp != 0) gemm.clamp_max = 6;
  if (spec.out_zero != 0) gemm.out_zero = 1;
}

std::unique_ptr<Problem> draw_gemm_problem(const Spec &spec, const Sizes &sizes, Random &random) {
  return std::make_unique<GemmProblem>(draw_gemm(spec, sizes, random));
}

Workload gemm_workload(const Spec &spec, const Dimensions &dimensions) {
  const int64_t batches = dimensions.batches;
  Text shape;
  if (batches > 1) shape.add("%lld of ", static_cast<long long>(batches));
  shape.add("%d x %d x %d%s", spec.m, spec.n, spec.k, spec.b_layout == kPackedB ? " packed" : "");
  return {std::make_shared<GemmProblem>(ordinary_gemm(spec, batches)), shape.c_str(),
          2.0 * static_cast<double>(batches) * spec.m * spec.n * spec.k, "GOP/s"};
}

// A square, and one row by packed weights.
Survey gemm_survey(const Spec &spec, int32_t side) {
  Spec square = spec;
  square.m = square.n = square.k = side;
  square.b_layout = is_block(spec.b) ? kTransposedB : kRowMajorB;
  square.order = WIDEN_ORDER_FIXED;
  Spec row = square;
  row.m = 1;
  row.b_layout = kPackedB;
  return {{square, {}}, {row, {}}};
}

// A call's zero points decide whether it could overflow. The kindest lie in the middle.
widen_status check_usable(const Spec &spec, widen_error *error) {
  if (is_float(spec.acc)) return WIDEN_OK;
  const auto least_reach = [](widen_type type, int32_t has_zero) {
    return reach(type, has_zero != 0 ? (info(type).lowest() + info(type).highest()) / 2 : 0);
  };
  return check_sum_fits(spec, spec.k, least_reach(spec.a, spec.a_zero),
                        least_reach(spec.b, spec.b_zero), error);
}

}  // namespace

GemmProblem ordinary_gemm(const Spec &spec, int64_t batches) {
  const bool packs = spec.b_layout == kPackedB;
  GemmProblem gemm;
  gemm.a = matrices(spec.a, batches, spec.m, spec.k, spec.a_layout == kTransposedA);
  gemm.b = matrices(spec.b, packs ? 1 : batches, spec.k, spec.n,
                    spec.b_layout == kTransposedB || is_block(spec.b));
  gemm.out = matrices(spec.out, spec.batch_reduce != 0 ? 1 : batches, spec.m, spec.n);
  gemm.accumulator = spec.acc;
  gemm.order = spec.order;
  gemm.batch_reduce = spec.batch_reduce != 0;
  gemm.quantize_a = spec.quantize_a != 0;
  gemm.packs_b = packs;
  add_epilogue(spec, gemm);
  return gemm;
}

const Operation kGemmOperation = {"--a f16 --b f16 --bias f32 --activation relu --name dense",
                                  draw_gemm_problem,
                                  gemm_workload,
                                  gemm_survey,
                                  {},
                                  false,
                                  check_usable};

}  // namespace widen::harness
