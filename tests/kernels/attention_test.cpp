// Softmax, norms, attention and the gated epilogue: the faults that other libraries shipped, and
// that fusing changes no bit.
#include <cfloat>
#include <cmath>
#include <functional>

#include "apps/harness/attention/problem.h"
#include "apps/harness/rows/problem.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/selection.h"
#include "runtime/reference/activation.h"
#include "runtime/tables/row_spec.h"
#include "tests/support/reductions.h"

namespace widen::test {
namespace {

RowProblem rows_of(const Tensor &in, widen_norm_op op = 0) {
  RowProblem problem;
  problem.op = op;
  problem.in = in;
  problem.out = Tensor(WIDEN_F32, in.shape());
  return problem;
}

AttentionProblem attention_of(const Tensor &q, const Tensor &k, const Tensor &v) {
  AttentionProblem problem;
  problem.q = q;
  problem.k = k;
  problem.v = v;
  Shape shape = q.shape();
  shape.back() = v.shape().back();
  problem.out = Tensor(WIDEN_F32, shape);
  return problem;
}

// Two heads that share their keys.
AttentionProblem random_attention(int64_t queries, int64_t keys, widen_type cache = WIDEN_F32) {
  Random random(1);
  const Tensor q = random_tensor(WIDEN_F32, {2, queries, 24}, random);
  const Tensor k = random_tensor(cache, {1, keys, 24}, random);
  return attention_of(q, k, random_tensor(cache, {1, keys, 16}, random));
}

// f(element, the value of its row), in f32.
template <typename Function>
Tensor by_row(const Tensor &x, const Tensor &of_row, const Function &f) {
  std::vector<double> values = x.values();
  const std::vector<double> others = of_row.values();
  for (size_t at = 0; at < values.size(); ++at)
    values[at] =
        f(static_cast<float>(values[at]), static_cast<float>(others[at / x.shape().back()]));
  return tensor_of(WIDEN_F32, x.shape(), values);
}

float over(float x, float sum) {
  return x * (1 / sum);
}

class Rows : public OnEveryTarget {
 protected:
  static Tensor along(widen_reduce_op op, const Tensor &x) { return run(reduction(op, x, {-1})); }
  static Tensor weights_of(const Tensor &x) {
    return by_row(x, along(WIDEN_REDUCE_MAX, x),
                  [](float each, float largest) { return reference::exp(each - largest); });
  }
  static testing::AssertionResult refuses(const Problem &problem, const std::string &cause) {
    widen_error error{};
    return refused(attempt(problem, context(), error), error, WIDEN_INVALID_ARGUMENT, cause);
  }
};
WIDEN_ON_EVERY_TARGET(Rows);

using Attention = Rows;
WIDEN_ON_EVERY_TARGET(Attention);

TEST_P(Rows, ASoftmaxEqualsItsSteps) {
  Random random(1);
  for (const int64_t length : {5, 300, 4500}) {
    const Tensor x = random_tensor(WIDEN_F32, {3, length}, random);
    scale_values(x, 14);
    const Tensor e = weights_of(x);
    EXPECT_EQ(difference(run(rows_of(x)), by_row(e, along(WIDEN_REDUCE_SUM, e), over)), "");
  }
}

TEST_P(Rows, ANormEqualsItsSteps) {
  Random random(1);
  for (const int64_t length : {5, 300, 4500}) {
    const auto n = static_cast<float>(length);
    const Tensor x = random_tensor(WIDEN_F32, {3, length}, random);
    const Tensor d = by_row(x, along(WIDEN_REDUCE_SUM, x),
                            [n](float each, float sum) { return each - sum / n; });
    const Tensor wanted = by_row(d, along(WIDEN_REDUCE_SUMSQ, d), [n](float each, float squares) {
      return over(each, std::sqrt(squares / n + 1e-5F));
    });
    EXPECT_EQ(difference(run(rows_of(x, WIDEN_NORM_LAYER)), wanted), "");
  }
}

TEST_P(Rows, APaddedRowKeepsTheBitsOfItsSoftmax) {
  Random random(1);
  const Tensor x = random_tensor(WIDEN_F32, {300}, random);
  const std::vector<double> values = x.values();
  const std::vector<double> shares = run(rows_of(x)).values();
  for (const auto &[first, step] : {std::pair{0, 1}, {1, 1}, {277, 1}, {0, 2}, {5, 3}}) {
    std::vector<double> padded(1000, -INFINITY);
    std::vector<double> wanted(1000, 0);
    for (size_t at = 0; at < values.size(); ++at) {
      padded[first + at * step] = values[at];
      wanted[first + at * step] = shares[at];
    }
    EXPECT_TRUE(gives(rows_of(tensor_of(WIDEN_F32, {3, 1000}, padded)), wanted)) << first;
  }
}

TEST_P(Rows, ASoftmaxOfNanOrInfinityIsNan) {
  EXPECT_TRUE(gives(
      rows_of(tensor_of(WIDEN_F32, {3, 2}, {NAN, 1, INFINITY, 1, -INFINITY, -INFINITY})), {NAN}));
  EXPECT_TRUE(gives(rows_of(tensor_of(WIDEN_F32, {16}, {-INFINITY, 3e38})), {0, 0.125}));
}

TEST_P(Rows, AVarianceIsNoDifferenceOfSquares) {
  RowProblem norm = rows_of(line_of(WIDEN_F32, {30000, 30001, 30002, 30003}), WIDEN_NORM_LAYER);
  norm.eps = 0;
  const std::vector<double> got = run(norm).values();
  for (int at = 0; at < 4; ++at) EXPECT_FLOAT_EQ(got[at], (2 * at - 3) / std::sqrt(5.0));
}

TEST_P(Rows, ALayerNormOfAConstantRowIsZero) {
  for (const auto &[length, value, eps] : {std::tuple{3, 1000000.1, 1e-5},
                                           {768, 12.3, 1e-12},
                                           {70001, -3.3e38, 1e-30},
                                           {768, 1.1e-25, 1e-12}}) {
    RowProblem norm = rows_of(tensor_of(WIDEN_F32, {2, length}, {value}), WIDEN_NORM_LAYER);
    norm.eps = eps;
    EXPECT_TRUE(gives(norm, {0}));
  }
}

// Between ordinary rows, and in place. Powers of two change no bit.
TEST_P(Rows, ANormIsTheSameAtAnyMagnitude) {
  Random random(1);
  const std::vector<double> exponents = {0, 100, 0, -80, 64, -100, 125};
  const Tensor row = random_tensor(WIDEN_F32, {37}, random);
  row.slice(0, 0, 1).assign({0});
  const Tensor rows = tensor_of(WIDEN_F32, {7, 37}, row.values());
  for (const widen_norm_op op : {WIDEN_NORM_RMS, WIDEN_NORM_LAYER}) {
    RowProblem norm = rows_of(rows, op);
    norm.eps = 0;
    const Tensor wanted = run(norm);
    norm.in = norm.out = by_row(rows, line_of(WIDEN_F32, exponents), [](float x, float exponent) {
      return std::ldexp(x, static_cast<int>(exponent));
    });
    EXPECT_EQ(difference(run(norm), wanted), "");
  }
}

TEST_P(Rows, ANormOfAHugeOrNearlyConstantRowIsRight) {
  const auto expect = [&](widen_norm_op op, const std::vector<double> &x,
                          const std::vector<double> &wanted) {
    RowProblem norm = rows_of(line_of(WIDEN_F32, x), op);
    norm.eps = 1e-12;
    const std::vector<double> got = run(norm).values();
    for (size_t at = 0; at < x.size(); ++at) EXPECT_FLOAT_EQ(got[at], wanted[at]);
    EXPECT_TRUE(equals_reference(norm));
  };
  expect(WIDEN_NORM_RMS, {1e20, 1e20, 1e20, 1e20}, {1, 1, 1, 1});
  expect(WIDEN_NORM_LAYER, {1e20, -1e20}, {1, -1});
  expect(WIDEN_NORM_LAYER, {3.4e38, 3e38}, {1, -1});
  expect(WIDEN_NORM_LAYER, {0x1p24, 0x1p24 + 2, 0x1p24, 0x1p24, 0x1p24},
         {-0.5, 2, -0.5, -0.5, -0.5});
}

TEST_P(Rows, SquaresDoNotOverflowF16) {
  RowProblem norm = rows_of(line_of(WIDEN_F16, {300, -400, 0, 0}), WIDEN_NORM_RMS);
  norm.eps = 0;
  EXPECT_TRUE(gives(norm, {300 * (1 / 250.0F), -400 * (1 / 250.0F), 0, 0}));
}

TEST_P(Rows, BadArgumentsAreRefused) {
  RowProblem norm = rows_of(tensor_of(WIDEN_F32, {2, 4}, {1}), WIDEN_NORM_LAYER);
  norm.eps = -1;
  EXPECT_TRUE(refuses(norm, "eps is -1"));
  norm.eps = 1e-50;
  EXPECT_TRUE(refuses(norm, "eps is 1e-50"));
  norm.eps = {};
  norm.weight = line_of(WIDEN_F32, {1, 2});
  EXPECT_TRUE(refuses(norm, "weight has shape [2], but the rows of in need [4]"));
  norm.weight = norm.out.slice(0, 1, 1);
  EXPECT_TRUE(refuses(norm, "weight"));
  EXPECT_TRUE(refuses(rows_of(line_of(WIDEN_F64, {1})), "takes only f32, f16, bf16"));
  EXPECT_TRUE(refuses(rows_of(tensor_of(WIDEN_F32, {}, {1})), "along the last axis"));
}

TEST_P(Rows, SilusTailIsNeitherNanNorZeroAndTheGateFollowsIt) {
  GemmProblem gemm = product(tensor_of(WIDEN_F32, {1, 1}, {1}),
                             tensor_of(WIDEN_F32, {1, 5}, {-90, -200, -INFINITY, INFINITY, 40}));
  gemm.activation = WIDEN_ACTIVATION_SILU;
  gemm.gate = line_of(WIDEN_F32, {1, 1, 1, -1, -0.5});
  const std::vector<double> got = run(gemm).values();
  EXPECT_NEAR(got[0], -7.3746e-38, 1e-41);
  EXPECT_TRUE(gives(gemm, {got[0], -0.0, -0.0, -INFINITY, -20}));
}

TEST_P(Attention, EqualsItsSteps) {
  for (const auto &[queries, keys] : {std::pair{1, 700}, {31, 300}}) {
    AttentionProblem problem = random_attention(queries, keys);
    Random random(2);
    problem.mask = random_tensor(WIDEN_F32, {2, queries, keys}, random);
    GemmProblem scores = product(problem.q, problem.k.with_axes_swapped());
    scores.alpha = 1 / std::sqrt(24.0);
    scores.c = problem.mask;
    const Tensor e = weights_of(run(scores));
    const Tensor wanted = by_row(run(product(e, problem.v)), along(WIDEN_REDUCE_SUM, e), over);
    for (const int32_t threads : {1, 2, 7})
      EXPECT_EQ(difference(run(problem, threads), wanted), "");
  }
}

TEST_P(Attention, ATokenHasTheSameBitsInAnyChunk) {
  AttentionProblem whole = random_attention(60, 290, WIDEN_F16);
  whole.causal = true;
  const Tensor expected = run(whole, 2);
  for (const auto &[first, count] : {std::pair{0, 1}, {59, 1}, {24, 4}, {21, 7}, {3, 40}}) {
    const int64_t keys = 230 + first + count;
    AttentionProblem part = attention_of(whole.q.slice(1, first, count), whole.k.slice(1, 0, keys),
                                         whole.v.slice(1, 0, keys));
    part.causal = true;
    EXPECT_EQ(difference(run(part, 7), expected.slice(1, first, count)), "");
  }
}

// One query then takes all the heads of a block of keys together. Heads that share their keys take
// tiles of 2, 4 or 6 rows.
TEST_P(Attention, ACacheWithHeadsInsidePositionsGivesTheSameBits) {
  Random random(1);
  for (const int64_t sharing : {1, 3, 7, 9}) {
    const Tensor q = random_tensor(WIDEN_F32, {2 * sharing, 1, 24}, random);
    const Tensor k = random_tensor(WIDEN_F16, {1100, 2, 24}, random).with_axes_swapped(0, 1);
    const Tensor v = random_tensor(WIDEN_F16, {1100, 2, 48}, random).with_axes_swapped(0, 1);
    const auto dense = [](const Tensor &cache) {
      return tensor_of(cache.type(), cache.shape(), cache.values());
    };
    const Tensor wanted = run(attention_of(q, dense(k), dense(v)));
    for (const int32_t threads : {1, 2})
      EXPECT_EQ(difference(run(attention_of(q, k, v), threads), wanted), "");
  }
}

TEST_P(Attention, TheFirstKeysMayAllBeHidden) {
  AttentionProblem problem = random_attention(9, 310);
  const Tensor wanted =
      run(attention_of(problem.q, problem.k.slice(1, 300, 10), problem.v.slice(1, 300, 10)));
  problem.mask = tensor_of(WIDEN_F32, {310}, {0});
  problem.mask.slice(0, 0, 300).assign({-INFINITY});
  for (const Tensor *cache : {&problem.k, &problem.v}) cache->slice(1, 0, 300).assign({NAN});
  EXPECT_EQ(difference(run(problem), wanted), "");
}

TEST_P(Attention, PaddingOnTheLeftChangesNoBit) {
  AttentionProblem problem = random_attention(1, 41);
  const Tensor wanted =
      run(attention_of(problem.q, problem.k.slice(1, 1, 40), problem.v.slice(1, 1, 40)));
  for (const widen_type type : {WIDEN_F32, WIDEN_BF16, WIDEN_U8}) {
    problem.mask = tensor_of(type, {41}, {type == kBooleanMask ? 1.0 : 0});
    problem.mask.slice(0, 0, 1).assign({type == kBooleanMask ? 0 : -INFINITY});
    EXPECT_EQ(difference(run(problem), wanted), "") << info(type).name;
  }
}

// The keys at these places, of one KV head.
Tensor keys_at(const Tensor &cache, const std::vector<int64_t> &places) {
  const int64_t width = cache.shape().back();
  const std::vector<double> all = cache.values();
  std::vector<double> kept;
  for (const int64_t key : places)
    kept.insert(kept.end(), &all[key * width], &all[key * width] + width);
  return tensor_of(cache.type(), {1, static_cast<int64_t>(places.size()), width}, kept);
}

TEST_P(Attention, AQueryHasTheBitsOfTheCallWithoutItsHiddenKeys) {
  constexpr int64_t kKeys = 1100;
  Random random(3);
  using Sees = std::function<bool(int64_t query, int64_t key)>;
  const std::pair<const char *, Sees> masks[] = {
      {"a short window", [](int64_t i, int64_t j) { return j > 900 + i && j < 1000 + i; }},
      {"a long window", [](int64_t i, int64_t j) { return j > 400 + i && j < 1000 + i; }},
      {"first keys and a window", [](int64_t i, int64_t j) { return j < 4 || j > 700 + i; }},
      {"a shared cache", [](int64_t i, int64_t j) { return j / 7 % 3 == i / 3 % 3; }},
      {"documents", [](int64_t i, int64_t j) { return i % 9 < 4 ? j < 300 : j >= 800; }},
      {"any holes", [&](int64_t i, int64_t) { return random.one_in(1 + i % 5); }}};
  for (const auto &[name, sees] : masks) {
    const int64_t queries = random.pick({1, 4, 27, 27});
    AttentionProblem problem = random_attention(queries, kKeys, WIDEN_F16);
    problem.softcap = 5;
    problem.sinks = line_of(WIDEN_F32, {0.5, -1});
    problem.v.slice(1, 905, 1).slice(2, 3, 1).assign({NAN});
    const double unit = random.pick({0.0, 0.125});
    std::vector<double> mask;
    std::vector<AttentionProblem> alone;
    for (int64_t query = 0; query < queries; ++query) {
      std::vector<int64_t> places;
      std::vector<double> added;
      for (int64_t key = 0; key < kKeys; ++key) {
        mask.push_back(sees(query, key) ? unit * random.between(-9, 9) : -INFINITY);
        if (std::isinf(mask.back())) continue;
        places.push_back(key);
        added.push_back(mask.back());
      }
      AttentionProblem &own = alone.emplace_back(attention_of(
          problem.q.slice(1, query, 1), keys_at(problem.k, places), keys_at(problem.v, places)));
      own.mask = line_of(WIDEN_F16, added);
      own.softcap = problem.softcap;
      own.sinks = problem.sinks;
    }
    problem.mask = tensor_of(WIDEN_F16, {queries, kKeys}, mask);
    const Tensor got = run(problem, random.pick({1, 7}));
    for (int64_t query = 0; query < queries; ++query)
      EXPECT_EQ(difference(got.slice(1, query, 1), run(alone[query])), "") << name << query;
    EXPECT_TRUE(equals_reference(problem)) << name;
  }
}

TEST_P(Attention, AWindowHasBothItsEdges) {
  AttentionProblem problem =
      attention_of(tensor_of(WIDEN_F32, {1, 2, 1}, {0}), tensor_of(WIDEN_F32, {1, 4, 1}, {1}),
                   tensor_of(WIDEN_F32, {1, 4, 1}, {3, 6, 9, 12}));
  problem.causal = true;
  problem.mask = tensor_of(kBooleanMask, {2, 4}, {0, 1, 1, 1, 0, 0, 1, 1});
  EXPECT_TRUE(gives(problem, {7.5, 10.5}));
}

TEST_P(Attention, ASinkBringsNoValue) {
  const Tensor zero = tensor_of(WIDEN_F32, {1, 1, 1}, {0});
  AttentionProblem problem = attention_of(tensor_of(WIDEN_F32, {3, 1, 1}, {0}), zero,
                                          tensor_of(WIDEN_F32, {1, 1, 1}, {6}));
  problem.sinks = line_of(WIDEN_F32, {0, -INFINITY, 3e38});
  problem.scale = 4;
  problem.softcap = 0.5;
  EXPECT_TRUE(gives(problem, {3, 6, 0}));
  problem.mask = line_of(WIDEN_F32, {-INFINITY});
  EXPECT_TRUE(gives(problem, {0}));
}

TEST_P(Attention, TheCapComesBeforeTheMask) {
  AttentionProblem problem = attention_of(tensor_of(WIDEN_F32, {1, 1, 1}, {1}),
                                          tensor_of(WIDEN_F32, {1, 3, 1}, {1e30, 1, -1e30}),
                                          tensor_of(WIDEN_F32, {1, 3, 1}, {2, NAN, 4}));
  problem.softcap = 30;
  problem.sinks = line_of(WIDEN_F32, {-INFINITY});
  problem.mask = line_of(WIDEN_F32, {0, -INFINITY, 60});
  EXPECT_TRUE(gives(problem, {3}));
}

TEST_P(Attention, ANanInVReachesOnlyTheRowsThatSeeIt) {
  AttentionProblem problem = random_attention(3, 600, WIDEN_F16);
  problem.mask = tensor_of(WIDEN_F32, {3, 600}, {0});
  problem.mask.slice(1, 500, 100).assign({-INFINITY});
  problem.mask.slice(0, 0, 2).slice(1, 270, 1).assign({-INFINITY});
  const Tensor clean = run(problem).clone();
  problem.v.slice(1, 500, 100).assign({NAN, INFINITY});
  for (const int32_t threads : {1, 7}) EXPECT_EQ(difference(run(problem, threads), clean), "");
  problem.v.slice(1, 270, 1).assign({NAN});
  clean.slice(1, 2, 1).assign({NAN});
  EXPECT_EQ(difference(run(problem), clean), "");
}

TEST_P(Attention, AnAverageOfHugeValuesDoesNotOverflow) {
  for (const auto &[queries, keys] : {std::pair{1, 2}, {70, 512}}) {
    const std::vector<double> v = {0x1.8p127, -0x1p127, 0x1p-120, INFINITY};
    EXPECT_TRUE(gives(attention_of(tensor_of(WIDEN_F32, {1, queries, 4}, {0}),
                                   tensor_of(WIDEN_F32, {1, keys, 4}, {0}),
                                   tensor_of(WIDEN_F32, {1, keys, 4}, v)),
                      v));
  }
  const Tensor zeros = tensor_of(WIDEN_F32, {1, 4, 1}, {0});
  AttentionProblem narrow =
      attention_of(zeros, zeros, tensor_of(WIDEN_F32, {1, 4, 1}, {2e38, 2e38, -2e38, -2e38}));
  narrow.out = Tensor(WIDEN_F16, narrow.out.shape());
  EXPECT_TRUE(gives(narrow, {0}));
  AttentionProblem problem = random_attention(9, 300);
  problem.v.assign({FLT_MAX, -FLT_MAX});
  for (const double each : run(problem).values()) EXPECT_NEAR(std::fabs(each) / FLT_MAX, 1, 1e-5);
  EXPECT_TRUE(equals_reference(problem));
}

// The reference, which is far slower, would mend a pipeline that gave NaN.
TEST_P(Attention, AVisibleNanLeavesEveryRowToThePipelines) {
  AttentionProblem problem = random_attention(60, 300, WIDEN_F16);
  problem.causal = true;
  problem.v.slice(1, 270, 1).slice(2, 3, 1).assign({NAN});
  EXPECT_TRUE(equals_reference(problem));
  Selection selection;
  ASSERT_EQ(select_kernel(library_under_test(), parse_spec("attention q=f32 k=f16"), GetParam(),
                          selection, nullptr),
            WIDEN_OK);
  if (selection.code == nullptr || is_gpu(GetParam())) return;
  TargetCode code = *selection.code;
  for (int variant = 0; code.has(variant); ++variant)
    ASSERT_EQ(selection.pipeline(variant, code.pipelines[variant], nullptr), WIDEN_OK);
  code.pipelines[kQuotients] = [](void **) { return 0; };
  const Kernel kernel{selection.kernel->spec, &code, 1};
  problem.out.assign({NAN});
  ASSERT_EQ(problem.run({&kernel, 1}, context(), nullptr), WIDEN_OK);
  EXPECT_EQ(difference(problem.out, tensor_of(WIDEN_F32, problem.out.shape(), {NAN})), "");
}

TEST_P(Attention, AQueryThatSeesNoKeyGivesPlusZero) {
  AttentionProblem problem = random_attention(3, 20);
  problem.mask = tensor_of(WIDEN_F32, {1}, {-INFINITY});
  EXPECT_TRUE(gives(problem, {0}));
  EXPECT_TRUE(gives(random_attention(3, 0), {0}));
}

TEST_P(Attention, AStaleCacheDoesNotLeak) {
  AttentionProblem problem = random_attention(9, 40, WIDEN_F16);
  problem.causal = true;
  const Tensor clean = run(problem).clone();
  for (const Tensor *cache : {&problem.k, &problem.v}) cache->slice(1, 36, 4).assign({NAN});
  EXPECT_EQ(difference(run(problem).slice(1, 0, 5), clean.slice(1, 0, 5)), "");

  AttentionProblem shorter = attention_of(problem.q.slice(1, 0, 5), problem.k, problem.v);
  shorter.causal = true;
  shorter.key_lengths = tensor_of(WIDEN_I32, {}, {36});
  EXPECT_EQ(difference(run(shorter), clean.slice(1, 0, 5)), "");
}

TEST_P(Attention, TheCausalEdgeCountsTheCache) {
  AttentionProblem problem =
      attention_of(tensor_of(WIDEN_F32, {1, 2, 1}, {0}), tensor_of(WIDEN_F32, {1, 4, 1}, {1}),
                   tensor_of(WIDEN_F32, {1, 4, 1}, {3, 6, 9, 12}));
  problem.causal = true;
  EXPECT_TRUE(gives(problem, {6, 7.5}));
}

TEST_P(Attention, NeighbouringHeadsShareAGroup) {
  const Tensor v = tensor_of(WIDEN_F32, {2, 1, 1}, {1, 2});
  EXPECT_TRUE(gives(attention_of(tensor_of(WIDEN_F32, {4, 1, 1}, {1}), v, v), {1, 1, 2, 2}));
}

TEST_P(Attention, BadArgumentsAreRefused) {
  const AttentionProblem sound = random_attention(2, 5);
  EXPECT_TRUE(refuses(attention_of(sound.q, sound.v, sound.v), "q and k differ in D"));
  EXPECT_TRUE(
      refuses(attention_of(sound.q, sound.k, sound.v.slice(1, 0, 4)), "k and v differ in L"));
  const Tensor three = tensor_of(WIDEN_F32, {3, 5, 24}, {1});
  EXPECT_TRUE(refuses(attention_of(sound.q, three, three), "G does not divide H"));
  AttentionProblem problem = sound;
  problem.key_lengths = tensor_of(WIDEN_I64, {}, {6});
  EXPECT_TRUE(refuses(problem, "length of 6; it must be from 0 to L, which is 5"));
  problem = sound;
  problem.mask = tensor_of(WIDEN_F32, {5, 2}, {0});
  EXPECT_TRUE(refuses(problem, "does not broadcast to [2, 2, 5]"));
  problem = sound;
  problem.scale = 1e300;
  EXPECT_TRUE(refuses(problem, "scale is 1e+300"));
  problem = sound;
  for (const double softcap : {0.0, -1.0, 1e-40, 1e38, double{NAN}}) {
    problem.softcap = softcap;
    EXPECT_TRUE(refuses(problem, "it must be from 1.2e-38 to 8.5e37"));
  }
  problem = sound;
  problem.sinks = line_of(WIDEN_F32, {0, 0, 0});
  EXPECT_TRUE(refuses(problem, "sinks has shape [3], which does not broadcast to [2]"));
  problem = sound;
  problem.mask = line_of(WIDEN_I32, {1});
  EXPECT_TRUE(refuses(problem, "or u8 for booleans"));
  problem = sound;
  problem.out = sound.q.slice(2, 0, 16);
  EXPECT_TRUE(refuses(problem, "q"));
}

}  // namespace
}  // namespace widen::test
