#include "apps/verify/workload.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "apps/verify/cast_problem.h"
#include "apps/verify/cuda_peers.h"
#include "apps/verify/gpu_memory.h"
#include "apps/verify/reduce_problem.h"
#include "apps/verify/values.h"
#include "runtime/core/view.h"
#include "runtime/ops/entry_points.h"
#include "runtime/tables/reduce_spec.h"

namespace widen::verify {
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
  if (spec.activation != kAnyActivation) gemm.activation = spec.activation;
  if (spec.scale != 0) gemm.scale = 0x1p-10;
  if (spec.alpha != 0) gemm.alpha = 0.5;
  if (spec.clamp != 0) gemm.clamp_max = 6;
  if (spec.out_zero != 0) gemm.out_zero = 1;
}

// `args` point into `memory`, and into the problem that the workload's first function owns.
template <typename Args>
void run_on_gpu(Workload &workload,
                widen_status (*entry)(const Library &, const Args *, widen_error *),
                const Library &library, const Args &args, std::shared_ptr<GpuMemory> memory) {
  workload.run = [entry, &library, args, owner = workload.run](widen_error *error) {
    return entry(library, &args, error);
  };
  workload.wait = [memory] { memory->wait(); };
}

template <typename Array, typename Entry>
void run_array_on_gpu(Workload &workload, Entry entry, const Problem &problem,
                      const Library &library, const widen_context &context) {
  const auto &array = static_cast<const Array &>(problem);
  const auto memory = std::make_shared<GpuMemory>(context);
  auto args = array.args(context);
  memory->place(array.in, args.in);
  memory->place(array.out, args.out);
  run_on_gpu(workload, entry, library, args, memory);
}

}  // namespace

Tensor ordinary(widen_type type, const Shape &shape) {
  if (type == WIDEN_NO_TYPE) return {};
  double elements = 1;
  for (const int64_t extent : shape) elements *= static_cast<double>(extent);
  if (elements > 0x1p30)
    throw std::invalid_argument(
        "a timed tensor may have up to 2^30 elements; give a smaller shape");
  static Random random(1);  // which goes on, so that A and B differ
  Tensor tensor(type, shape);
  // Drawing each element of a large tensor would take seconds, so a prime number of them repeats.
  const Tensor pattern(type, {std::min<int64_t>(element_count(shape), 262139)});
  fill(pattern, Values::kOrdinary, random);
  const GuardedMemory &from = pattern.memory();
  const GuardedMemory &to = tensor.memory();
  for (size_t done = 0; done < to.size(); done += from.size()) {
    std::copy_n(from.data(), std::min(from.size(), to.size() - done), to.data() + done);
  }
  return tensor;
}

GemmProblem ordinary_gemm(const Spec &spec, int64_t batches) {
  const bool packs = spec.b_layout == kPackedB;
  GemmProblem gemm;
  gemm.a = matrices(spec.a, batches, spec.m, spec.k, spec.a_layout == kTransposedA);
  gemm.b = matrices(spec.b, packs ? 1 : batches, spec.k, spec.n, spec.b_layout == kTransposedB);
  gemm.out = matrices(spec.out, spec.batch_reduce != 0 ? 1 : batches, spec.m, spec.n);
  gemm.accumulator = spec.acc;
  gemm.order = spec.order;
  gemm.batch_reduce = spec.batch_reduce != 0;
  add_epilogue(spec, gemm);
  return gemm;
}

Workload gemm_workload(const Spec &spec, int64_t batches, const Library &library,
                       const widen_context &context) {
  const bool packs = spec.b_layout == kPackedB;
  const auto gemm = std::make_shared<GemmProblem>(ordinary_gemm(spec, batches));
  std::unique_ptr<GuardedMemory> weights;
  widen_error refusal{};
  if (packs) require_ok(pack(library, gemm->pack_args(context), weights, &refusal), refusal);
  Text shape;
  if (batches > 1) shape.add("%lld of ", static_cast<long long>(batches));
  shape.add("%d x %d x %d%s", spec.m, spec.n, spec.k, packs ? " packed" : "");
  const std::shared_ptr<GuardedMemory> packed = std::move(weights);
  Workload workload = {shape.c_str(), 2.0 * static_cast<double>(batches) * spec.m * spec.n * spec.k,
                       "GOP/s", [gemm, packed, &library, &context](widen_error *error) {
                         return packed ? gemm->run_packed(library, context, *packed, error)
                                       : gemm->run(library, context, error);
                       }};
  if (!is_gpu(context.target)) return workload;

  const auto memory = std::make_shared<GpuMemory>(context);
  widen_gemm_args args = gemm->args(context);
  memory->place(*gemm, args);
  const bool dense = spec.a_layout != kTransposedA && spec.b_layout != kTransposedB;
  if (context.target == WIDEN_TARGET_CUDA && dense) workload.cublas = cublas_product(args);
  if (packs) memory->place_packed(*packed, args);
  run_on_gpu(workload, widen::gemm, library, args, memory);
  return workload;
}

Workload array_workload(const Spec &spec, const Shape &shape, const std::vector<int32_t> &axes,
                        const Library &library, const widen_context &context) {
  const auto rank = static_cast<int>(shape.size());
  Text text = shape_text(shape.data(), rank);
  std::shared_ptr<Problem> problem;
  if (spec.kind == kCast) {
    const auto cast = std::make_shared<CastProblem>();
    cast->in = ordinary(spec.in, shape);
    cast->out = Tensor(spec.out, shape);
    problem = cast;
  } else {
    AxisSet resolved = 0;
    widen_error refusal{};
    require_ok(resolve_axes(spec.op, rank, axes.data(), static_cast<int32_t>(axes.size()), resolved,
                            &refusal),
               refusal);
    const auto reduce = std::make_shared<ReduceProblem>();
    reduce->op = spec.op;
    reduce->accumulator = spec.acc;
    reduce->in = ordinary(spec.in, shape);
    reduce->axes = axes;
    reduce->out = Tensor(spec.out, reduce->out_shape());
    for (const int32_t axis : axes) text.add(" axis %d", axis);
    problem = reduce;
  }
  Workload workload = {text.c_str(),
                       static_cast<double>(element_count(shape) * info(spec.in).bytes()), "GB/s",
                       [problem, &library, &context](widen_error *error) {
                         return problem->run(library, context, error);
                       }};
  if (!is_gpu(context.target)) return workload;
  if (spec.kind == kCast) {
    run_array_on_gpu<CastProblem>(workload, cast, *problem, library, context);
  } else {
    run_array_on_gpu<ReduceProblem>(workload, reduce, *problem, library, context);
  }
  return workload;
}

Timing time_workload(const Workload &workload, double budget_seconds) {
  using Clock = std::chrono::steady_clock;
  widen_error error{};
  const auto seconds_for = [&](int64_t calls) {
    const Clock::time_point start = Clock::now();
    for (int64_t call = 0; call < calls; ++call) require_ok(workload.run(&error), error);
    if (workload.wait) workload.wait();
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  seconds_for(1);
  // A sample lasts about a millisecond at least, which hides the clock's own cost.
  const auto calls = static_cast<int64_t>(1e-3 / std::max(seconds_for(1), 1e-8)) + 1;
  std::vector<double> samples;
  for (double spent = 0; samples.size() < 3 || spent < budget_seconds; spent += samples.back()) {
    samples.push_back(seconds_for(calls));
  }
  std::sort(samples.begin(), samples.end());
  const auto quartile = [&](size_t which) { return samples[samples.size() * which / 4]; };
  return {quartile(2) / static_cast<double>(calls), (quartile(3) - quartile(1)) / quartile(2)};
}

std::string ratio_to_cublas(const Workload &workload) {
  if (!workload.cublas) return "";
  Workload peer = workload;
  peer.run = [&](widen_error *error) {
    return workload.cublas() ? WIDEN_OK : fail(error, WIDEN_DEVICE_ERROR, "cublasGemmEx failed");
  };
  double ratios[3];
  for (double &ratio : ratios) {
    ratio = time_workload(peer, 0.03).seconds / time_workload(workload, 0.03).seconds;
  }
  std::sort(ratios, ratios + 3);
  return Text().add(", %.2f of cuBLAS", ratios[1]).c_str();
}

}  // namespace widen::verify
