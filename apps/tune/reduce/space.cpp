#include "apps/tune/space.h"
#include "apps/harness/reduce/problem.h"
#include "runtime/core/thread_pool.h"
#include "runtime/ops/reduce/drivers.h"
#include "runtime/tables/gpu_program.h"
#include "runtime/tables/reduce_variants.h"

namespace widen::tune {
namespace {

// A long product of ordinary values would be 0 or infinite, whatever went wrong.
void fill_with_factors(const harness::Tensor &in, int64_t length) {
  harness::Random random(1);
  std::vector<double> values(65521, 1);
  for (double &value : values) {
    if (random.one_in(length / 32 + 1)) value = random.pick({0.7, 0.9, 1.1, 1.6});
  }
  in.assign(values);
}

std::unique_ptr<harness::Problem> sample_line(harness::ReduceProblem part,
                                              harness::Random &random) {
  for (const int axis : {-3, -1}) narrow({{&part.in, axis}, {&part.out, axis}}, 1, random);
  return std::make_unique<harness::ReduceProblem>(part);
}

struct ReduceSpace : Space {
  ReduceSpace() {
    extents = {{"outer", nullptr, 1, "Product of the extents before the reduced axes (default: 1)"},
               {"length", nullptr, 0, "Product of the reduced extents"},
               {"inner", nullptr, 1, "Product of the extents after the reduced axes (default: 1)"}};
    counts = {{"lines", &Tuning::lines, 16384},
              {"elements", &Tuning::elements, 1 << 22},
              {"threads", &Tuning::threads, kMaxThreads}};
    proofs = {{1, 1, 1, 0}, {19, 70001, 1, 0}, {3, 5003, 131, 0}};
  }

  std::vector<int> variants(const Job &job) const override {
    if (!is_gpu(job.target)) return {kAlong, kDown};
    if (job.spec.op == WIDEN_REDUCE_CUMSUM) return {};
    return {gpu::kByLanes, gpu::kByThread};
  }

  std::vector<Parameter> parameters(const Job &job, const Candidate &) const override {
    if (is_gpu(job.target)) return {};
    const int64_t *shape = job.shape.extents;
    const int64_t lines = shape[0] * shape[2];
    return {{"elements", sizes(2048, 4, 1 << 22, lines * shape[1])},
            {"lines", sizes(1, 4, 16384, lines)}};
  }

  std::string autoscheduler_lack(const Job &job) const override {
    if (job.shape.extents[1] <= kLongestWholeLine) return "";
    return "takes a length of up to " + std::to_string(kLongestWholeLine);
  }

  double bytes(const Job &job, double out_bytes) const override {
    const auto extent = [&](int axis) { return static_cast<double>(job.shape.extents[axis]); };
    const double results = job.spec.op == WIDEN_REDUCE_CUMSUM ? extent(1) : 1;
    return extent(0) * extent(2) * (extent(1) * info(job.spec.in).bytes() + results * out_bytes);
  }

  Operands operands(const Job &job) const override {
    const harness::Shape shape(job.shape.extents, job.shape.extents + 3);
    const auto problem = std::make_shared<harness::ReduceProblem>(
        harness::ordinary_reduce(job.spec, shape, {1}, true));
    if (job.spec.op == WIDEN_REDUCE_PROD) fill_with_factors(problem->in, shape[1]);
    return {problem, [problem](harness::Random &random) { return sample_line(*problem, random); }};
  }
};

}  // namespace

const Space &reduce_space() {
  static const ReduceSpace kSpace;
  return kSpace;
}

}  // namespace widen::tune
