#include "apps/tune/operands.h"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "apps/verify/reduce_problem.h"
#include "apps/verify/workload.h"
#include "runtime/ops/entry_points.h"
#include "runtime/tables/gemm_variants.h"

namespace widen::tune {
namespace {

using verify::Random;
using verify::Shape;
using verify::Tensor;

// Narrows each tensor's axis to the same few neighbours. The first tensor must have its axis.
void narrow(std::initializer_list<std::pair<Tensor *, int>> axes, int64_t most, Random &random) {
  const int64_t extent = axes.begin()->first->shape().end()[axes.begin()->second];
  const int64_t count = std::min(extent, most);
  // Edges are where schedules go wrong.
  const int64_t first = random.one_in(3) ? extent - count : random.between(0, extent - count);
  for (const auto &[tensor, axis] : axes) {
    if (tensor->rank() >= -axis) *tensor = tensor->slice(axis, first, count);
  }
}

class GemmOperands : public Operands {
 public:
  explicit GemmOperands(const Job &job) : packs_(job.spec.b_layout == kPackedB) {
    Spec sized = job.spec;
    sized.m = static_cast<int32_t>(job.shape.extents[0]);
    sized.n = static_cast<int32_t>(job.shape.extents[1]);
    sized.k = static_cast<int32_t>(job.shape.extents[2]);
    gemm_ = verify::ordinary_gemm(sized, job.shape.extents[3]);
  }

  const Tensor &out() const override { return gemm_.out; }

  std::function<widen_status(widen_error *)> bind(const Library &library,
                                                  const widen_context &context) override {
    if (args_.context == nullptr) prepare(library, context);
    return [&library, args = args_](widen_error *error) { return gemm(library, &args, error); };
  }

  std::unique_ptr<verify::Problem> sample(Random &random) const override {
    verify::GemmProblem part = gemm_;
    narrow({{&part.a, -2}, {&part.out, -2}, {&part.c, -2}, {&part.a_scale, -1}, {&part.a_zero, -1}},
           2, random);
    narrow({{&part.b, -1},
            {&part.out, -1},
            {&part.c, -1},
            {&part.bias, -1},
            {&part.b_scale, -1},
            {&part.b_zero, -1}},
           8, random);
    if (part.out.rank() == 3) {
      narrow({{&part.out, -3}, {&part.a, -3}, {&part.b, -3}, {&part.c, -3}}, 1, random);
    }
    return std::make_unique<verify::GemmProblem>(part);
  }

 private:
  void prepare(const Library &library, const widen_context &context) {
    args_ = gemm_.args(context);
    if (packs_) {
      widen_error error{};
      if (pack(library, gemm_.pack_args(context), packed_, &error) != WIDEN_OK) {
        throw std::invalid_argument(error.message);
      }
      args_.b = {};
      args_.packed_b = packed_->data();
      args_.packed_b_size = packed_->size();
    }
    if (!is_gpu(context.target)) return;
    gpu_ = std::make_unique<verify::GpuMemory>(context);
    gpu_->place(gemm_, args_);
    if (packs_) gpu_->place_packed(*packed_, args_);
    placed_out_ = args_.out;
  }

  bool packs_;
  widen_gemm_args args_{};
  verify::GemmProblem gemm_;
  std::unique_ptr<verify::GuardedMemory> packed_;
};

class ReduceOperands : public Operands {
 public:
  explicit ReduceOperands(const Job &job) {
    const int64_t length = job.shape.extents[1];
    const Shape shape = {job.shape.extents[0], length, job.shape.extents[2]};
    reduce_.op = job.spec.op;
    reduce_.accumulator = job.spec.acc;
    reduce_.axes = {1};
    reduce_.in = verify::ordinary(job.spec.in, shape);
    if (job.spec.op == WIDEN_REDUCE_PROD) {
      // A long product of ordinary values would be 0 or infinite, whatever went wrong.
      Random random(1);
      std::vector<double> values(65521, 1);
      for (double &value : values) {
        if (random.one_in(length / 32 + 1)) value = random.pick({0.7, 0.9, 1.1, 1.6});
      }
      reduce_.in.assign(values);
    }
    reduce_.out = Tensor(job.spec.out, reduce_.out_shape(true));
  }

  const Tensor &out() const override { return reduce_.out; }

  std::function<widen_status(widen_error *)> bind(const Library &library,
                                                  const widen_context &context) override {
    if (args_.context == nullptr) prepare(context);
    return [&library, args = args_](widen_error *error) { return reduce(library, &args, error); };
  }

  std::unique_ptr<verify::Problem> sample(Random &random) const override {
    verify::ReduceProblem part = reduce_;
    for (const int axis : {-3, -1}) narrow({{&part.in, axis}, {&part.out, axis}}, 1, random);
    return std::make_unique<verify::ReduceProblem>(part);
  }

 private:
  void prepare(const widen_context &context) {
    args_ = reduce_.args(context);
    if (!is_gpu(context.target)) return;
    gpu_ = std::make_unique<verify::GpuMemory>(context);
    gpu_->place(reduce_.in, args_.in);
    gpu_->place(reduce_.out, args_.out);
    placed_out_ = args_.out;
  }

  verify::ReduceProblem reduce_;
  widen_reduce_args args_{};
};

}  // namespace

void Operands::send_out() const {
  if (gpu_) gpu_->refresh(out(), placed_out_);
}

void Operands::fetch_out() const {
  if (gpu_) gpu_->fetch(out(), placed_out_);
}

void Operands::wait() const {
  if (gpu_) gpu_->wait();
}

void require_room(const Job &job) {
  const auto extent = [&](int axis) { return static_cast<double>(job.shape.extents[axis]); };
  const Spec &spec = job.spec;
  // The output is held twice, and comparing two that differ takes 24 bytes more for each element.
  const double out_bytes = 2 * info(spec.out).bytes() + 24;
  double bytes = 0;
  if (spec.kind == kGemm) {
    const double operands = extent(0) * info(spec.a).bytes() + extent(1) * info(spec.b).bytes();
    bytes = extent(3) * (operands * extent(2) + extent(0) * extent(1) * out_bytes);
  } else {
    const double results = spec.op == WIDEN_REDUCE_CUMSUM ? extent(1) : 1;
    bytes = extent(0) * extent(2) * (extent(1) * info(spec.in).bytes() + results * out_bytes);
  }
  const auto memory = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (bytes <= memory) return;
  throw std::invalid_argument(Text()
                                  .add("tuning %s needs %.3g GB of memory, and this machine has "
                                       "%.3g GB; use a smaller shape",
                                       job.shape_text().c_str(), bytes / 1e9, memory / 1e9)
                                  .c_str());
}

std::unique_ptr<Operands> make_operands(const Job &job) {
  require_room(job);
  if (job.spec.kind == kGemm) return std::make_unique<GemmOperands>(job);
  return std::make_unique<ReduceOperands>(job);
}

}  // namespace widen::tune
