#include "apps/tune/space.h"

#include <algorithm>

#include "apps/harness/gemm/problem.h"
#include "apps/tune/gemm/tiles.h"
#include "generators/compiler/pipelines.h"
#include "runtime/core/thread_pool.h"
#include "runtime/tables/gemm_variants.h"

namespace widen::tune {
namespace {

std::unique_ptr<harness::Problem> sample_gemm(harness::GemmProblem part, harness::Random &random) {
  narrow({{&part.a, -2},
          {&part.out, -2},
          {&part.c, -2},
          {&part.gate, -2},
          {&part.a_scale, -1},
          {&part.a_zero, -1}},
         2, random);
  narrow({{&part.b, -1},
          {&part.out, -1},
          {&part.c, -1},
          {&part.gate, -1},
          {&part.bias, -1},
          {&part.b_scale, -1},
          {&part.b_zero, -1}},
         8, random);
  if (part.out.rank() == 3) {
    narrow({{&part.out, -3}, {&part.a, -3}, {&part.b, -3}, {&part.c, -3}, {&part.gate, -3}}, 1,
           random);
  }
  return std::make_unique<harness::GemmProblem>(part);
}

struct GemmSpace : Space {
  GemmSpace() {
    extents = {{"m", &Spec::m, 0, nullptr},
               {"n", &Spec::n, 0, nullptr},
               {"k", &Spec::k, 0, nullptr},
               {"batch", nullptr, 1, "Products in one call (default: 1)"}};
    counts = {{"rows", &Tuning::rows, 8192},
              {"columns", &Tuning::columns, kMaxColumns},
              {"threads", &Tuning::threads, kMaxThreads}};
    proofs = {{1, 1, 1, 1}, {67, 131, 777, 2}, {256, 512, 1024, 1}};
    has_any_order = true;
  }

  Spec with_layouts(Spec spec) const override {
    if (spec.a_layout == kAnyA) spec.a_layout = kRowMajorA;
    if (spec.b_layout == kAnyB) spec.b_layout = is_block(spec.b) ? kTransposedB : kRowMajorB;
    return spec;
  }

  std::vector<int> variants(const Job &job) const override {
    if (is_gpu(job.target) || job.spec.quantize_a != 0) return {};
    return {kGemmDeep,          kGemmShort,      kGemmInPlace,
            kGemmInPlaceDeep, kGemmThin,     kGemmThinTurned, kGemmDeepRows,
            kGemmShortRagged, kGemmStreamed, kGemmRowTurned};
  }

  bool set(const std::string &name, const std::string &value, const Job &job,
           Tuning &tuning) const override {
    if (name == "tile") set_tile(value, job, tuning);
    return name == "tile";
  }

  std::vector<Parameter> parameters(const Job &job, const Candidate &start) const override {
    const bool with_default = !start.value("tile").empty();
    if (is_gpu(job.target)) return {{"tile", promising_gpu_tiles(job, with_default)}};
    const Geometry usual = plan_level(job.spec, job.target).level.geometry;
    if (job.spec.quantize_a != 0) {
      return {{"rows", sizes(16, 2, 1024, job.spec.m)},
              {"columns", sizes(usual.panel_columns, 2, kMaxColumns, job.spec.n)}};
    }
    const Parameter tile = {"tile", promising_tiles(job, usual, with_default)};
    if (is_one_rectangle(job.spec)) return {tile};
    // One block of the staged B should not overflow L2 by much.
    const int64_t column_bytes = std::min(job.spec.k, block_length(job.spec)) * usual.staged_bytes;
    const int64_t widest = std::min(kMaxColumns, 2 * level2_cache_bytes() / column_bytes);
    return {{"columns", sizes(usual.panel_columns, 2, widest, job.spec.n)},
            {"rows", sizes(kBandRows, 2, 8192, job.spec.m)},
            tile};
  }

  std::string autoscheduler_lack(const Job &job) const override {
    if (is_block(job.spec.b)) return "cannot read block formats";
    if (job.spec.gate != 0) return "takes no gate";
    return job.spec.b_layout == kPackedB ? "cannot read packed weights" : "";
  }

  double bytes(const Job &job, double out_bytes) const override {
    const auto extent = [&](int axis) { return static_cast<double>(job.shape.extents[axis]); };
    const TypeInfo &b = info(job.spec.b);
    const double one_k =
        extent(0) * info(job.spec.a).bytes() + extent(1) * b.bytes() / b.record_elements;
    return extent(3) * (one_k * extent(2) + extent(0) * extent(1) * out_bytes);
  }

  Operands operands(const Job &job) const override {
    const auto problem = std::make_shared<harness::GemmProblem>(
        harness::ordinary_gemm(job.sized_spec(), job.shape.extents[3]));
    return {problem, [problem](harness::Random &random) { return sample_gemm(*problem, random); }};
  }
};

}  // namespace

const Space &gemm_space() {
  static const GemmSpace kSpace;
  return kSpace;
}

}  // namespace widen::tune
