#include "apps/harness/operation.h"

#include <cmath>
#include <stdexcept>

#include "apps/harness/attention/problem.h"
#include "apps/harness/values.h"
#include "runtime/tables/row_spec.h"

namespace widen::harness {
namespace {

class AttentionDrawing {
 public:
  AttentionDrawing(bool large, Random &random) : random_(random) {
    groups_ = random.between(1, large ? 2 : 3);
    heads_ = groups_ * random.pick({1, 1, 2, 3, 4, 7});
    queries_ = random.one_in(2) ? 1 : random.between(0, 7);
    keys_ = random.one_in(2) ? random.between(0, 40) : random.near_multiple(16, 4);
    depth_ = random.one_in(3) ? random.between(0, 20) : 8 * random.between(1, 3);
    width_ = random.one_in(3) ? random.between(0, 20) : 16 * random.pick({1, 1, 2, 5});
    if (!large && random.one_in(4)) batches_.assign(random.between(1, 2), 2);
    switch (large ? random.between(0, 3) : random.between(3, 20)) {
      case 0: std::tie(queries_, keys_) = std::pair{random.between(45, 60), 70}; break;
      case 1: std::tie(heads_, queries_) = std::pair{groups_ * random.between(47, 60), 2}; break;
      case 2: std::tie(depth_, keys_) = std::pair{random.pick({256, 257, 264}), 33}; break;
      case 3:
        keys_ = large ? random.between(4090, 4400) : random.near_multiple(256, 3);
        queries_ = large ? 1 : random.between(1, 3);
        break;
      default: break;
    }
  }

  std::unique_ptr<AttentionProblem> draw(const Spec &spec) {
    auto problem = std::make_unique<AttentionProblem>();
    problem->q = input(spec.query, {heads_, queries_, depth_});
    problem->k = input(spec.key, {groups_, keys_, depth_});
    problem->v = input(spec.value, {groups_, keys_, width_});
    problem->out =
        draw_layout(random_, spec.out, batched({heads_, queries_, width_}), Role::kOutput);
    problem->causal = random_.one_in(2);
    if (random_.one_in(2)) problem->scale = random_.pick({1.0, 0.1, -0.3, 0.0, 4.0});
    if (spec.mask != 0 && !random_.one_in(3)) problem->mask = draw_mask(spec.mask);
    if (spec.softcap != 0 && random_.one_in(2)) problem->softcap = random_.pick({0.7, 30.0, 1e30});
    if (spec.sinks != 0 && random_.one_in(2)) problem->sinks = input(spec.sinks, {heads_});
    if (random_.one_in(4)) {
      problem->key_lengths = Tensor(random_.pick({WIDEN_I32, WIDEN_I64}), batches_);
      for (char *length : problem->key_lengths.elements())
        store_bits(problem->key_lengths.type(), random_.between(0, keys_), length);
    }
    return problem;
  }

 private:
  Shape batched(const Shape &last) const {
    Shape shape = batches_;
    shape.insert(shape.end(), last.begin(), last.end());
    return shape;
  }

  Tensor input(widen_type type, const Shape &last) {
    const Shape shape = random_.one_in(5) ? last : batched(last);
    const bool is_dense = random_.one_in(2);
    Tensor tensor = draw_layout(random_, type, shape, Role::kInput,
                                is_dense ? std::optional(-1) : std::nullopt);
    fill(tensor,
         random_.one_in(5) ? random_.pick({Values::kSmall, Values::kTiny, Values::kExtreme})
                           : Values::kOrdinary,
         random_);
    if (random_.one_in(8)) add_specials(tensor, random_);
    tensor.memory().forbid_writes();
    return tensor;
  }

  Tensor draw_mask(widen_type type) {
    const Shape shape = random_.pick<Shape>({{keys_},
                                             {queries_, keys_},
                                             {heads_, 1, keys_},
                                             {queries_, 1},
                                             batched({heads_, queries_, keys_})});
    Tensor mask = draw_layout(random_, type, shape, Role::kInput);
    const int64_t odds_to_see = random_.pick({1, 1, 2, 30});
    const bool is_boolean = type == kBooleanMask;
    const double unit = random_.pick({0.0, 0.37});
    // Each row may see only a window, which slides from one row to the next.
    const int64_t window = random_.one_in(2) ? keys_ : random_.between(0, keys_);
    const int64_t slide = random_.pick({0, 1, 1, 97});
    const int64_t start = random_.between(0, keys_);
    std::vector<double> values(element_count(shape) + 1);
    const int64_t length = std::max<int64_t>(shape.back(), 1);
    for (int64_t at = 0; at < static_cast<int64_t>(values.size()); ++at) {
      const int64_t first = (start + at / length * slide) % (keys_ - window + 1);
      const bool is_seen =
          at % length >= first && at % length < first + window && random_.one_in(odds_to_see);
      values[at] = is_boolean ? (is_seen ? random_.pick({1, 255}) : 0)
                   : is_seen  ? unit * random_.between(-9, 9)
                              : -INFINITY;
    }
    mask.assign(values).memory().forbid_writes();
    return mask;
  }

  Random &random_;
  Shape batches_;
  int64_t groups_, heads_, queries_, keys_, depth_, width_;
};

std::unique_ptr<Problem> draw_attention(const Spec &spec, const Sizes &sizes, Random &random) {
  return AttentionDrawing(sizes.large, random).draw(spec);
}

// It is causal, and only the products that a query sees count.
Workload attention_workload(const Spec &spec, const Dimensions &dimensions) {
  const Shape &shape = dimensions.shape;
  if (shape.size() != 5 || shape[2] > shape[3])
    throw std::invalid_argument("the shape of an attention is H,G,M,L,D, with M at most L");
  const auto [heads, kv_heads, queries, keys, depth] =
      std::tuple(shape[0], shape[1], shape[2], shape[3], shape[4]);
  const auto problem = std::make_shared<AttentionProblem>();
  problem->q = ordinary(spec.query, {heads, queries, depth});
  problem->k = ordinary(spec.key, {kv_heads, keys, depth});
  problem->v = ordinary(spec.value, {kv_heads, keys, depth});
  problem->mask = ordinary(spec.mask, {queries, keys});
  if (spec.mask == kBooleanMask) problem->mask.assign({1});
  problem->sinks = ordinary(spec.sinks, {heads});
  if (spec.softcap != 0) problem->softcap = 30;
  problem->out = Tensor(spec.out, problem->q.shape());
  problem->causal = true;
  // Scores of ordinary values would be far apart, and their weights subnormal.
  problem->scale = 1.0 / static_cast<double>(depth);
  const double seen = static_cast<double>(keys) - static_cast<double>(queries - 1) / 2;
  return {problem, "q " + problem->q.text() + ", k " + problem->k.text() + ", causal",
          4 * seen * static_cast<double>(element_count(problem->q.shape())), "GOP/s"};
}

Survey attention_survey(const Spec &spec, int32_t side) {
  return {{spec, {{4, 1, side, side, 64}}}, {spec, {{32, 8, 1, side, 64}}}};
}

}  // namespace

const Operation kAttentionOperation = {"--q f32 --k f16 --name attend",
                                       draw_attention,
                                       attention_workload,
                                       attention_survey,
                                       {32, 8, 1024, 1024, 64}};

}  // namespace widen::harness
