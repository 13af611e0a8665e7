// Which variant each kind of GEMM call takes, and that every variant of every level is reached.
#include <set>

#include "generators/compiler/pipelines.h"
#include "generators/ops/spec_parser.h"
#include "runtime/ops/gemm/reshape.h"
#include "tests/support/variants.h"

namespace widen::test {
namespace {

// Levels that this CPU lacks, and those of the other family, are planned just as well.
std::string variant_on(widen_target target, const VariantCase &each) {
  const Spec spec = parse_spec(each.spec);
  const Level level = plan_level(spec, target).level;
  const Kernel kernel{spec, &level, 1};
  const widen_context context = make_context(WIDEN_TARGET_REFERENCE);
  const GemmProblem gemm = each.problem();
  GemmCall call;
  EXPECT_EQ(check_gemm(gemm.args(context), call, nullptr), WIDEN_OK);
  if (gemm.packs_b) call.packed.data = call.b.data;
  return info(reshape_and_choose(call, {&kernel, &level})).name;
}

std::vector<VariantCase> every_case() {
  std::vector<VariantCase> cases(std::begin(kVariantCases), std::end(kVariantCases));
  cases.insert(cases.end(), std::begin(kBlockVariantCases), std::end(kBlockVariantCases));
  return cases;
}

TEST(Variant, EachKindOfCallTakesItsOwn) {
  for (const VariantCase &each : every_case()) {
    for (const auto &[target, wanted] : {std::pair{WIDEN_TARGET_X86_AVX2, each.on_avx2},
                                         {WIDEN_TARGET_X86_AVX512_VNNI, each.on_vnni},
                                         {WIDEN_TARGET_ARM_NEON_DOT, each.on_neon_dot}}) {
      EXPECT_EQ(variant_on(target, each), wanted)
          << each.problem().text() << " on " << target_info(target).name;
    }
  }
}

// The known faults run the two that the operands' values choose. round-a runs with quantize-a, and
// totals after long.
TEST(Variant, TheCasesReachEveryOneOfEveryLevel) {
  for (const TargetInfo &target : kTargets) {
    if (target.target == WIDEN_TARGET_REFERENCE || is_gpu(target.target)) continue;
    std::set<std::string> planned;
    std::set<std::string> reached = {"exact", "scan", "round-a", "totals"};
    for (const VariantCase &each : every_case()) {
      const Level level = plan_level(parse_spec(each.spec), target.target).level;
      for (int variant = 0; variant < kGemmVariantCount; ++variant) {
        if (level.has(variant)) planned.insert(kGemmVariants[variant].name);
      }
      reached.insert(variant_on(target.target, each));
    }
    for (const std::string &name : planned)
      EXPECT_EQ(reached.count(name), 1) << name << " on " << target.name;
  }
}

}  // namespace
}  // namespace widen::test
