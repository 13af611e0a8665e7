#include "apps/tune/space.h"

#include "apps/harness/attention/problem.h"
#include "apps/harness/operation.h"
#include "apps/harness/values.h"
#include "runtime/core/thread_pool.h"
#include "runtime/tables/row_spec.h"

namespace widen::tune {
namespace {

enum Axis { kQueries, kKeys, kHeads, kKvHeads, kDepth };

// The last query of one head, which sees every key.
std::unique_ptr<harness::Problem> sample_query(harness::AttentionProblem part,
                                               harness::Random &random) {
  const int64_t heads = part.q.shape()[0];
  const int64_t head = random.between(0, heads - 1);
  const int64_t kv_head = head / (heads / part.k.shape()[0]);
  for (harness::Tensor *each : {&part.q, &part.out, &part.mask}) {
    if (each->present()) *each = each->slice(-2, each->shape().end()[-2] - 1, 1);
  }
  for (harness::Tensor *each : {&part.q, &part.out, &part.sinks}) {
    if (each->present()) *each = each->slice(0, head, 1);
  }
  for (harness::Tensor *each : {&part.k, &part.v}) *each = each->slice(0, kv_head, 1);
  return std::make_unique<harness::AttentionProblem>(part);
}

struct AttentionSpace : Space {
  AttentionSpace() {
    extents = {{"queries", nullptr, 0, "Queries of each head, which are the last of the keys"},
               {"keys", nullptr, 0, "Keys of each KV head"},
               {"heads", nullptr, 0, "Heads of Q"},
               {"kv-heads", nullptr, 0, "Heads of K and V"},
               {"depth", nullptr, 0, "Elements of a head"}};
    counts = {{"rows", &Tuning::rows, kAttentionBandRows},
              {"threads", &Tuning::threads, kMaxThreads}};
  }

  Spec kernel_for(const Job &job) const override {
    if (is_gpu(job.target)) throw std::invalid_argument("on a GPU, attention has nothing to tune");
    return job.spec;
  }

  ShapeRange widened(const Job &, ShapeRange range) const override {
    range.least.extents[kKeys] = 1;
    range.most.extents[kKeys] = INT64_MAX;
    return with_like_rows(range);
  }

  std::vector<Parameter> parameters(const Job &job, const Candidate &) const override {
    const int64_t *shape = job.shape.extents;
    return {{"rows",
             sizes(12, 2, kAttentionBandRows, shape[kQueries] * shape[kHeads] / shape[kKvHeads])}};
  }

  std::string autoscheduler_lack(const Job &) const override { return "takes no attention"; }

  double bytes(const Job &job, double out_bytes) const override {
    const auto extent = [&](Axis axis) { return static_cast<double>(job.shape.extents[axis]); };
    return extent(kDepth) * (extent(kQueries) * extent(kHeads) * (4 + out_bytes) +
                             extent(kKeys) * extent(kKvHeads) * 8);
  }

  Operands operands(const Job &job) const override {
    const auto [queries, keys, heads, kv_heads, depth] = job.shape.extents;
    const harness::Workload workload =
        harness::operation(kAttention)
            .workload(job.spec, {{heads, kv_heads, queries, keys, depth}});
    const auto problem = std::make_shared<harness::AttentionProblem>(
        static_cast<const harness::AttentionProblem &>(*workload.problem));
    // As in llama.cpp's cache, the heads lie inside the positions.
    for (harness::Tensor *cache : {&problem->k, &problem->v})
      *cache = harness::ordinary(cache->type(), {keys, kv_heads, depth}).with_axes_swapped(0, 1);
    return {problem, [problem](harness::Random &random) { return sample_query(*problem, random); }};
  }
};

}  // namespace

const Space &attention_space() {
  static const AttentionSpace kSpace;
  return kSpace;
}

}  // namespace widen::tune
