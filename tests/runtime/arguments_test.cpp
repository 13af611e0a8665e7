// The checks of the C interface, which are the same for every target.
#include <cmath>
#include <cstddef>
#include <functional>

#include "runtime/include/widen.h"
#include "runtime/ops/entry_points.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

class Arguments : public testing::Test {
 protected:
  using Args = widen_gemm_args;

  // Whether the call, once changed, is refused and writes nothing.
  testing::AssertionResult refuses(const std::string &cause,
                                   const std::function<void(Args &)> &change,
                                   widen_status wanted = WIDEN_INVALID_ARGUMENT) {
    context_ = make_context(WIDEN_TARGET_HOST);
    Args args = gemm_.args(context_);
    change(args);
    gemm_.out.memory().forbid_writes();
    widen_error error{};
    EXPECT_EQ(widen_gemm(&args, nullptr), wanted) << "without a widen_error";
    return refused(widen_gemm(&args, &error), error, wanted, cause);
  }

  widen_tensor kept(const Tensor &tensor) {
    tensors_.push_back(std::make_unique<Tensor>(tensor));
    return tensors_.back()->c_tensor();
  }

  static widen_status run(const Problem &problem) {
    return problem.run(library_under_test(), make_context(WIDEN_TARGET_HOST), nullptr);
  }

  GemmProblem gemm_ = random_product(WIDEN_F32, WIDEN_F32, {2, 3, 4});
  widen_context context_ = make_context(WIDEN_TARGET_HOST);

 private:
  std::vector<std::unique_ptr<Tensor>> tensors_;
};

TEST_F(Arguments, NullStructsAreRefused) {
  widen_error error{};
  EXPECT_TRUE(refused(widen_gemm(nullptr, &error), error, WIDEN_INVALID_ARGUMENT, "NULL"));
  EXPECT_TRUE(refused(widen_gemm_pack(nullptr, &error), error, WIDEN_INVALID_ARGUMENT, "NULL"));
  EXPECT_TRUE(refused(widen_cast(nullptr, &error), error, WIDEN_INVALID_ARGUMENT, "NULL"));
  EXPECT_EQ(widen_context_create(1, nullptr, nullptr), WIDEN_INVALID_ARGUMENT);
  widen_context_destroy(nullptr);
}

TEST_F(Arguments, DlpacksNumberForTheCpuIsTaken) {
  for (const int64_t side : {2, 70}) {
    const Tensor twos = tensor_of(WIDEN_F32, {side, side}, {2});
    const GemmProblem gemm = product(twos, twos);
    Args args = gemm.args(context_);
    args.a.device = args.b.device = args.out.device = 1;
    ASSERT_EQ(widen_gemm(&args, nullptr), WIDEN_OK);
    EXPECT_EQ(gemm.out.values(), std::vector<double>(side * side, 4.0 * side));
    const widen_cast_args cast{
        sizeof(cast), nullptr, args.a, kept(Tensor(WIDEN_F16, {side, side})), 0, {}};
    EXPECT_EQ(widen_cast(&cast, nullptr), WIDEN_OK);
  }
}

TEST_F(Arguments, ABadTensorIsNamed) {
  const int64_t negative[] = {-2, 4};
  const int64_t too_long[] = {2, int64_t{1} << 31};
  const int64_t too_far[] = {INT64_MIN, 1};
  EXPECT_TRUE(refuses("a is missing", [](Args &args) { args.a = {}; }));
  EXPECT_TRUE(refuses("out is missing", [](Args &args) { args.out = {}; }));
  EXPECT_TRUE(refuses("b.type is 99", [](Args &args) { args.b.type = 99; }));
  EXPECT_TRUE(refuses("b.data is NULL", [](Args &args) { args.b.data = nullptr; }));
  EXPECT_TRUE(refuses("out.data is NULL", [](Args &args) { args.out.data = nullptr; }));
  EXPECT_TRUE(refuses("a.shape is NULL", [](Args &args) { args.a.shape = nullptr; }));
  EXPECT_TRUE(refuses("a.rank is 9", [](Args &args) { args.a.rank = 9; }));
  EXPECT_TRUE(refuses("a.device is 3", [](Args &args) { args.a.device = 3; }));
  EXPECT_TRUE(refuses("a.shape[0] is -2", [&](Args &args) { args.a.shape = negative; }));
  EXPECT_TRUE(refuses("2147483647", [&](Args &args) { args.a.shape = too_long; }));
  EXPECT_TRUE(refuses("strides", [&](Args &args) { args.a.strides = too_far; }));
  EXPECT_TRUE(refuses("a.data is not aligned",
                      [](Args &args) { args.a.data = static_cast<char *>(args.a.data) - 2; }));
}

TEST_F(Arguments, ShapesThatDoNotFitAreShown) {
  const auto f32 = [this](const Shape &shape) { return kept(Tensor(WIDEN_F32, shape)); };
  EXPECT_TRUE(refuses("[4]", [&](Args &args) { args.a = f32({4}); }));
  EXPECT_TRUE(refuses("[5, 3]", [&](Args &args) { args.b = f32({5, 3}); }));
  EXPECT_TRUE(refuses("[2, 3]", [&](Args &args) { args.a = f32({3, 4}); }));
  EXPECT_TRUE(refuses("[5, 2, 4]", [&](Args &args) { args.a = f32({5, 2, 4}); }));
  EXPECT_TRUE(refuses("bias", [&](Args &args) { args.bias = f32({2}); }));
  EXPECT_TRUE(refuses("[3, 2]", [&](Args &args) { args.c = f32({3, 2}); }));
  EXPECT_TRUE(refuses("a_scale", [&](Args &args) { args.a_scale = f32({3}); }));
}

TEST_F(Arguments, BadOptionsAreNamed) {
  const double low = 1;
  const double high = 2;
  const double nan = NAN;
  const int64_t zero_point = 1;
  EXPECT_TRUE(refuses("order", [](Args &args) { args.order = 2; }));
  EXPECT_TRUE(refuses("activation", [](Args &args) { args.activation = kAnyActivation; }));
  EXPECT_TRUE(refuses("accumulator", [](Args &args) { args.accumulator = -1; }));
  EXPECT_TRUE(refuses("f64, f32", [](Args &args) { args.accumulator = WIDEN_F16; }));
  EXPECT_TRUE(refuses("clamp", [&](Args &args) { args.clamp_max = &nan; }));
  EXPECT_TRUE(refuses("clamp", [&](Args &args) {
    args.clamp_min = &high;
    args.clamp_max = &low;
  }));
  EXPECT_TRUE(refuses("zero points", [&](Args &args) { args.out_zero = &zero_point; }));
  EXPECT_TRUE(refuses("packed_b", [&](Args &args) {
    args.packed_b = &zero_point;
    args.packed_b_size = sizeof(zero_point);
  }));
}

TEST_F(Arguments, ABadContextIsNamed) {
  EXPECT_TRUE(refuses("widen_context", [&](Args &) { context_.struct_size = 0; }));
  EXPECT_TRUE(refuses("target is 77", [&](Args &) { context_.target = 77; }));
  EXPECT_TRUE(refuses("threads is -1", [&](Args &) { context_.threads = -1; }));
  EXPECT_TRUE(refuses("release", [&](Args &) { context_.release = [](void *, void *) {}; }));
}

TEST_F(Arguments, ASpecOutsideTheCatalogueGetsTheCommandThatMakesIt) {
  EXPECT_TRUE(refuses(
      "widen gen gemm --a e5m2 --b i16 --out f32 --target",
      [&](Args &args) {
        args.a = kept(Tensor(WIDEN_E5M2, {2, 4}));
        args.b = kept(Tensor(WIDEN_I16, {4, 3}));
      },
      WIDEN_NO_KERNEL));
}

TEST_F(Arguments, StructsOfOtherReleasesAreReadByTheirSize) {
  const Tensor expected = Judge(gemm_).expected();
  const Args args = gemm_.args(context_);
  const auto call = [&](size_t size, char last_byte) {
    const GuardedMemory memory(size);
    memcpy(memory.data(), &args, std::min(size, sizeof(args)));
    memcpy(memory.data(), &size, sizeof(size));
    memory.data()[size - 1] = last_byte;
    gemm_.out.assign({0});
    const widen_status status = widen_gemm(reinterpret_cast<Args *>(memory.data()), nullptr);
    return status == WIDEN_OK && difference(gemm_.out, expected).empty();
  };
  EXPECT_TRUE(call(offsetof(Args, alpha), 0));
  EXPECT_TRUE(call(sizeof(Args) + 16, 0));
  EXPECT_FALSE(call(sizeof(Args) + 16, 1)) << "a field that this release would ignore";
  EXPECT_TRUE(refuses("sizeof(widen_gemm_args)", [](Args &each) { each.struct_size = 0; }));
  EXPECT_TRUE(refuses("sizeof(widen_gemm_args)", [](Args &each) { each.struct_size -= 3; }));
}

TEST_F(Arguments, AnEmptyOutputSucceedsAndTouchesNothing) {
  for (const Extents &size : {Extents{0, 3, 4}, {2, 0, 4}, {0, 0, 0}}) {
    const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, size);
    gemm.a.memory().forbid_access();
    gemm.b.memory().forbid_access();
    Args args = gemm.args(context_);
    args.context = nullptr;
    args.out.data = nullptr;
    EXPECT_EQ(widen_gemm(&args, nullptr), WIDEN_OK) << gemm.text();
  }
}

TEST_F(Arguments, AnOutputThatSharesAnElementIsRefused) {
  const int64_t folded[] = {2, 1};
  EXPECT_TRUE(refuses("overlaps itself", [&](Args &args) { args.out.strides = folded; }));
  EXPECT_TRUE(refuses("overlaps a", [&](Args &args) { args.a.data = args.out.data; }));
  EXPECT_TRUE(refuses("overlaps b", [&](Args &args) { args.b.data = args.out.data; }));
  EXPECT_TRUE(refuses("overlaps c", [&](Args &args) { args.c = kept(gemm_.out.slice(0, 1, 1)); }));
  EXPECT_TRUE(refuses("overlaps bias", [&](Args &args) {
    args.bias = kept(Tensor(WIDEN_F32, {3}));
    args.bias.data = args.out.data;
  }));
}

// The trailing update of an LU factorization.
TEST_F(Arguments, DisjointBlocksOfOneMatrixAreAccepted) {
  const Tensor matrix = tensor_of(WIDEN_F32, {3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 10});
  const Tensor below = matrix.slice(0, 1, 2);
  GemmProblem gemm = product(below.slice(1, 0, 1), matrix.slice(0, 0, 1).slice(1, 1, 2));
  gemm.c = gemm.out = below.slice(1, 1, 2);
  gemm.alpha = -1;
  ASSERT_EQ(run(gemm), WIDEN_OK);
  EXPECT_EQ(matrix.values(), (std::vector<double>{1, 2, 3, 4, -3, -6, 7, -6, -11}));
}

// Whatever the values: these are all 0.
TEST_F(Arguments, TheWorstCaseCountsZeroPointsAndBatches) {
  const auto status = [](int64_t batches, int64_t k, double a_zero) {
    GemmProblem gemm =
        product(tensor_of(WIDEN_U8, {batches, 1, k}, {0}), tensor_of(WIDEN_I8, {k, 1}, {0}));
    gemm.batch_reduce = true;
    gemm.out = Tensor(WIDEN_I32, {1, 1});
    gemm.a_zero = tensor_of(WIDEN_U8, {}, {a_zero});
    return gemm.run_reference(nullptr);
  };
  EXPECT_EQ(status(1, 131071, 128), WIDEN_OK);
  EXPECT_EQ(status(1, 131072, 128), WIDEN_COULD_OVERFLOW);
  EXPECT_EQ(status(1, 65794, 255), WIDEN_COULD_OVERFLOW);
  EXPECT_EQ(status(3, 21931, 0), WIDEN_OK);
  EXPECT_EQ(status(3, 21932, 0), WIDEN_COULD_OVERFLOW);
}

TEST_F(Arguments, ACastNeedsEqualShapesAndMemoryOfItsOwn) {
  CastProblem problem;
  problem.in = tensor_of(WIDEN_F32, {4}, {1});
  problem.out = Tensor(WIDEN_F16, {5});
  widen_cast_args args = problem.args(context_);
  widen_error error{};
  EXPECT_TRUE(refused(widen_cast(&args, &error), error, WIDEN_INVALID_ARGUMENT, "[5]"));
  args.out.shape = args.in.shape;
  args.out.data = args.in.data;
  EXPECT_TRUE(refused(widen_cast(&args, &error), error, WIDEN_INVALID_ARGUMENT, "overlaps in"));
}

}  // namespace
}  // namespace widen::test
