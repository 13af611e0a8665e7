// Activations on their own. tests/reduce/exp_test.cpp has their errors.
#include <cmath>

#include "tests/support/support.h"

namespace widen::test {
namespace {

class Activation : public OnEveryTarget {
 protected:
  static CastProblem of(widen_activation activation, const Tensor &in, const Tensor &gate = {}) {
    CastProblem problem;
    problem.activation = activation;
    problem.in = in;
    problem.gate = gate;
    problem.out = Tensor(WIDEN_F32, in.shape());
    return problem;
  }
  // Long enough to fill vectors and leave a tail.
  static Tensor row(const std::vector<double> &values) {
    return tensor_of(WIDEN_F32, {67}, values);
  }
};
WIDEN_ON_EVERY_TARGET(Activation);

TEST_P(Activation, TanhNeitherOverflowsNorLosesATinyValue) {
  EXPECT_TRUE(gives(of(WIDEN_ACTIVATION_TANH, row({50, -1e30, 1e-30})), {1, -1, 1e-30F}));
}

TEST_P(Activation, HasItsLimitsAndKeepsNanAndTheSignOfZero) {
  const Tensor x = row({0, -0.0, INFINITY, -INFINITY, NAN, 0x1p127, -0x1p127});
  EXPECT_TRUE(gives(of(WIDEN_ACTIVATION_RELU, x), {0, 0, INFINITY, 0, NAN, 0x1p127, 0}));
  for (const auto smooth :
       {WIDEN_ACTIVATION_GELU, WIDEN_ACTIVATION_SILU, WIDEN_ACTIVATION_GELU_TANH})
    EXPECT_TRUE(gives(of(smooth, x), {0, -0.0, INFINITY, -0.0, NAN, 0x1p127, -0.0})) << smooth;
  EXPECT_TRUE(gives(of(WIDEN_ACTIVATION_TANH, x), {0, -0.0, 1, -1, NAN, 1, -1}));
  EXPECT_TRUE(gives(of(WIDEN_ACTIVATION_SIGMOID, x), {0.5, 0.5, 1, 0, NAN, 1, 0}));
  EXPECT_TRUE(gives(of(WIDEN_ACTIVATION_EXP, x), {1, 1, INFINITY, 0, NAN, INFINITY, 0}));
}

TEST_P(Activation, EqualsTheReferenceInPaddedRowsWithAndWithoutAGate) {
  Random random(1);
  const Tensor x = random_tensor(WIDEN_F32, {40, 1100}, random).slice(1, 3, 1013);
  scale_values(x.slice(0, 0, 20), 27);
  const Tensor gate = random_tensor(WIDEN_F32, {1013}, random);
  for (widen_activation activation = 0; activation < kAnyActivation; ++activation) {
    EXPECT_TRUE(equals_reference(of(activation, x)));
    EXPECT_TRUE(equals_reference(of(activation, x, gate)));
  }
}

TEST_P(Activation, MayWriteOverItsInputOrItsGate) {
  CastProblem problem = of(WIDEN_ACTIVATION_SIGMOID, row({0, 50}), row({6, 5}));
  problem.out = problem.gate;
  EXPECT_EQ(run(problem).values(), row({3, 5}).values());
  problem.out = problem.in;
  EXPECT_EQ(run(problem).values(), row({1.5, 5}).values());
}

TEST_P(Activation, HasTheBitsOfAProductsEpilogue) {
  Random random(2);
  const Tensor x = random_tensor(WIDEN_F32, {1, 300}, random);
  for (const auto activation :
       {WIDEN_ACTIVATION_GELU, WIDEN_ACTIVATION_SILU, WIDEN_ACTIVATION_GELU_TANH}) {
    GemmProblem gemm = product(tensor_of(WIDEN_F32, {1, 1}, {1}), x);
    gemm.activation = activation;
    EXPECT_EQ(difference(run(gemm), run(of(activation, x))), "") << activation;
  }
}

TEST_P(Activation, RefusesWhatItCannotDo) {
  const auto refuses = [](const Problem &problem, const char *cause) {
    widen_error error{};
    return refused(attempt(problem, context(), error), error, WIDEN_INVALID_ARGUMENT, cause);
  };
  const Tensor x = row({1});
  EXPECT_TRUE(refuses(of(kAnyActivation, x), "no widen_activation"));
  EXPECT_TRUE(refuses(of(WIDEN_ACTIVATION_EXP, Tensor(WIDEN_F64, {3})), "in cannot be f64"));
  EXPECT_TRUE(refuses(of(WIDEN_ACTIVATION_EXP, x, Tensor(WIDEN_F32, {3})), "does not broadcast"));
  CastProblem shifted = of(WIDEN_ACTIVATION_EXP, Tensor(WIDEN_F32, {66}), x.slice(0, 0, 66));
  shifted.out = x.slice(0, 1, 66);
  EXPECT_TRUE(refuses(shifted, "overlaps gate"));
  GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {2, 2, 2});
  gemm.activation = WIDEN_ACTIVATION_TANH;
  EXPECT_TRUE(refuses(gemm, "cannot be tanh"));
}

}  // namespace
}  // namespace widen::test
