// Small products of a fixed shape, which programs call in their innermost loops.
#include <cstdlib>

#include "generators/ops/spec_parser.h"
#include "runtime/tables/gemm_variants.h"
#include "tests/generator/instruction_sets.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

struct Services {
  int allocations = 0;
  int parallel_loops = 0;

  widen_context counting(widen_context context) {
    context.allocator_user = context.parallel_user = this;
    context.allocate = [](void *user, size_t bytes) {
      ++static_cast<Services *>(user)->allocations;
      return malloc(bytes);
    };
    context.release = [](void *, void *memory) { free(memory); };
    context.parallel_for = [](void *user, int32_t count, widen_task task, void *closure) {
      ++static_cast<Services *>(user)->parallel_loops;
      while (count > 0) task(closure, --count);
    };
    return context;
  }
};

// An instruction set that the host lacks is modelled, if it can be.
class FixedShape : public testing::TestWithParam<widen_target> {
 protected:
  void SetUp() override {
    if (GetParam() == WIDEN_TARGET_REFERENCE) GTEST_SKIP() << "the reference ignores fixed shapes";
    if (!is_available(runs_on(GetParam())))
      GTEST_SKIP() << "needs " << target_info(GetParam()).needs;
  }

  static Services services_used(widen_type a, widen_type b, int side) {
    Text text;
    text.add("gemm a=%s b=%s a-layout=mk b-layout=kn", info(a).name, info(b).name);
    const Spec spec = parse_spec(text.add(" m=%d n=%d k=%d", side, side, side).c_str());
    const Library library = library_for(spec, GetParam());
    const GemmProblem gemm = random_product(a, b, {side, side, side});
    Services services;
    EXPECT_EQ(Judge(gemm).fault(library, services.counting(make_context(runs_on(GetParam()), 8))),
              "");
    return services;
  }
};
WIDEN_ON_EVERY_TARGET(FixedShape);

TEST_P(FixedShape, ASmallOneAllocatesNothingAndWakesNoThread) {
  for (const auto &[a, b] : {std::pair<widen_type, widen_type>{WIDEN_F32, WIDEN_F32},
                             {WIDEN_BF16, WIDEN_BF16},
                             {WIDEN_U8, WIDEN_I8}}) {
    for (const int side : {23, kSmallExtent}) {
      const Services used = services_used(a, b, side);
      EXPECT_EQ(used.allocations, 0) << info(a).name << ' ' << side;
      EXPECT_EQ(used.parallel_loops, 0) << info(a).name << ' ' << side;
    }
  }
}

TEST_P(FixedShape, ALargeOneDoesBoth) {
  const Services used = services_used(WIDEN_BF16, WIDEN_BF16, 256);
  EXPECT_GT(used.allocations, 0);
  EXPECT_GT(used.parallel_loops, 0);
}

}  // namespace
}  // namespace widen::test
