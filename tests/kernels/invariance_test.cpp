// The bits depend on the values alone.
#include "runtime/ops/entry_points.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

using Invariance = OnEveryTarget;
WIDEN_ON_EVERY_TARGET(Invariance);

constexpr std::pair<widen_type, widen_type> kMainPairs[] = {{WIDEN_F32, WIDEN_F32},
                                                            {WIDEN_F16, WIDEN_F16},
                                                            {WIDEN_BF16, WIDEN_BF16},
                                                            {WIDEN_U8, WIDEN_I8},
                                                            {WIDEN_I8, WIDEN_I8}};

Tensor column_major(const Tensor &matrix) {
  return Tensor(matrix.type(), matrix.shape(), {1, matrix.shape()[0]}).assign(matrix.values());
}

TEST_P(Invariance, ARowHasTheSameBitsAloneInABatchTransposedAndPacked) {
  constexpr Extents kSize = {21, 83, 601};
  for (const auto &[a_type, b_type] : kMainPairs) {
    const GemmProblem whole = random_product(a_type, b_type, kSize);
    const Tensor expected = run(whole);
    for (const Tensor &b : {whole.b, column_major(whole.b)}) {
      for (const bool packed : {false, true}) {
        const auto check = [&](const Tensor &a, const Tensor &wanted) {
          GemmProblem part = product(a, b);
          part.packs_b = packed;
          EXPECT_EQ(difference(run(part), wanted), "") << part.text();
        };
        for (const int64_t rows : {1, 2, 3, 5, 9}) {
          check(whole.a.slice(0, 11, rows), expected.slice(0, 11, rows));
        }
        check(column_major(whole.a), expected);
        check(tensor_of(a_type, {7, 3, kSize.k}, whole.a.values()),
              tensor_of(expected.type(), {7, 3, kSize.n}, expected.values()));
      }
    }
    EXPECT_EQ(difference(run(product(whole.a, whole.b.slice(1, 40, 1))), expected.slice(1, 40, 1)),
              "");
  }
}

TEST_P(Invariance, TheStorageTypeChangesNothing) {
  for (const widen_type type : {WIDEN_F16, WIDEN_BF16}) {
    const GemmProblem narrow = random_product(type, type, {13, 70, 777});
    const GemmProblem wide = product(tensor_of(WIDEN_F32, narrow.a.shape(), narrow.a.values()),
                                     tensor_of(WIDEN_F32, narrow.b.shape(), narrow.b.values()));
    EXPECT_EQ(difference(run(narrow), run(wide)), "");
  }
}

// Views that keep the end or the start of each operand at its guard page.
TEST_P(Invariance, NoSmallShapeTouchesAGuardPage) {
  constexpr int64_t kMost = 17;
  const int64_t step =
      GetParam() == WIDEN_TARGET_REFERENCE || is_gpu(GetParam()) || is_emulated() ? 23 : 1;
  for (const auto &[a_type, b_type] : kMainPairs) {
    const GemmProblem all = random_product(a_type, b_type, {kMost, kMost, kMost});
    if (GetParam() == WIDEN_TARGET_VULKAN) {
      // It need not fuse, so it has the reference's bits only if no product rounds.
      for (const Tensor &operand : {all.a, all.b})
        operand.assign({3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 7});
    }
    run(all);
    for (const Guard guard : {Guard::kAfter, Guard::kBefore}) {
      const Tensor a = Tensor(a_type, all.a.shape(), {}, guard).assign(all.a.values());
      const Tensor b = Tensor(b_type, all.b.shape(), {}, guard).assign(all.b.values());
      const Tensor out(all.out.type(), all.out.shape(), {}, guard);
      const auto corner = [guard](const Tensor &memory, const int64_t *shape) {
        const int64_t spare = guard == Guard::kAfter ? kMost * kMost - shape[0] * shape[1] : 0;
        widen_tensor view = memory.c_tensor();
        view.data = memory.memory().data() + spare * info(view.type).bytes();
        view.shape = shape;
        return view;
      };
      for (int64_t index = 0; index < kMost * kMost * kMost; index += step) {
        const int64_t extents[] = {kMost - index % kMost, kMost - index / kMost % kMost,
                                   kMost - index / kMost / kMost};
        const int64_t out_shape[] = {extents[0], extents[2]};
        const auto compute = [&](const widen_context &where) {
          widen_gemm_args args = all.args(where);
          args.a = corner(a, extents);
          args.b = corner(b, extents + 1);
          args.out = corner(out, out_shape);
          memset(out.memory().data(), 1, out.memory().size());
          EXPECT_EQ(gemm(library_under_test(), &args, nullptr), WIDEN_OK);
          return std::string(out.memory().data(), out.memory().size());
        };
        ASSERT_TRUE(compute(context()) == compute(make_context(WIDEN_TARGET_REFERENCE)))
            << info(a_type).name << " " << extents[0] << " x " << extents[2] << " x " << extents[1];
      }
    }
  }
}

// These digests were taken on x86-64. Every CPU and every later release must give them.
TEST_P(Invariance, EveryMachineAndReleaseGivesTheSameBits) {
  constexpr uint64_t kDigests[] = {0xA9C2247E539E87F9, 0x3280638A6694659E, 0x4867D2B70E417D51,
                                   0x884EFBB70C9CCE0E, 0x73392E1CBEB3597E};
  const uint64_t *wanted = kDigests;
  for (const auto &[a_type, b_type] : kMainPairs) {
    uint64_t found = 0;
    Random random(1);
    for (const Values values : {Values::kOrdinary, Values::kTiny, Values::kExtreme}) {
      for (const Extents &size : {Extents{1, 67, 530}, {19, 70, 300}, {30, 3, 17}}) {
        const Tensor a = random_tensor(a_type, {size.m, size.k}, random, values);
        const Tensor b = random_tensor(b_type, {size.k, size.n}, random, values);
        const GemmProblem gemm = product(a, b);
        // Vulkan's floats have only an error bound.
        const bool bounded = GetParam() == WIDEN_TARGET_VULKAN && is_float(a_type);
        EXPECT_TRUE(!bounded || equals_reference(gemm));
        found = digest(bounded ? Judge(gemm).expected() : run(gemm), found);
      }
    }
    EXPECT_EQ(found, *wanted++) << info(a_type).name << " gave 0x" << std::hex << found;
  }
}

TEST_P(Invariance, OffsetsPast32BitsWork) {
  constexpr int64_t kFar = (int64_t{1} << 31) + 8;
  const GemmProblem near = random_product(WIDEN_I8, WIDEN_I8, {3, 3, 3});
  const std::vector<double> expected = run(near).values();
  const widen_context where = context();
  for (const int64_t stride : {kFar, kFar / 2}) {
    for (const bool by_rows : {true, false}) {
      const int64_t strides[] = {by_rows ? stride : 1, by_rows ? 1 : stride};
      const GuardedMemory inputs(2 * stride + 6);
      const GuardedMemory out((2 * stride + 3) * sizeof(int32_t));
      const auto offset = [&](int at) { return at / 3 * strides[0] + at % 3 * strides[1]; };
      for (int at = 0; at < 9; ++at) {
        inputs.data()[offset(at)] = *near.a.elements()[at];
        inputs.data()[offset(at) + 3] = *near.b.elements()[at];
      }
      widen_gemm_args args = near.args(where);
      args.a.data = inputs.data();
      args.b.data = inputs.data() + 3;
      args.out.data = out.data();
      args.a.strides = args.b.strides = args.out.strides = strides;
      ASSERT_EQ(gemm(library_under_test(), &args, nullptr), WIDEN_OK);
      for (int at = 0; at < 9; ++at) {
        EXPECT_EQ(static_cast<const int32_t *>(args.out.data)[offset(at)], expected[at]);
      }
    }
  }
}

}  // namespace
}  // namespace widen::test
