// Which variant each kind of GEMM call takes, and that every variant of every instruction set is
// reached.
#include <set>

#include "generators/compiler/pipelines.h"
#include "generators/ops/spec_parser.h"
#include "runtime/tables/gemm_variants.h"
#include "tests/support/variants.h"

namespace widen::test {
namespace {

// The variants that the runtime asks for, in order. They do nothing, so an instruction set that
// this CPU lacks, or one of the other family, can pass for the host's.
std::vector<std::string> variants_run(widen_target target, const Spec &spec,
                                      const GemmProblem &gemm) {
  static std::vector<std::string> asked;
  asked.clear();
  TargetCode code = plan_code(spec, target);
  code.target = best_available_target();
  const Kernel kernel{spec, &code, 1,
                      [](const Kernel &, const TargetCode &, int variant, widen_error *) {
                        asked.emplace_back(kGemmVariants[variant].name);
                        return Pipeline([](void **) { return 0; });
                      }};
  widen_error error{};
  EXPECT_EQ(gemm.run({&kernel, 1}, make_context(WIDEN_TARGET_HOST), &error), WIDEN_OK)
      << error.message;
  return asked;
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
      const auto run = variants_run(target, parse_spec(each.spec), each.problem());
      EXPECT_EQ(run.at(run.front() == "round-a" ? 1 : 0), wanted)
          << each.problem().text() << " on " << target_info(target).name;
    }
  }
}

TEST(Variant, TheCasesReachEveryOneOfEveryInstructionSet) {
  for (const TargetInfo &target : kTargets) {
    if (target.target == WIDEN_TARGET_REFERENCE || is_gpu(target.target)) continue;
    std::set<std::string> planned;
    std::set<std::string> reached;
    const auto take = [&](const Spec &spec, const GemmProblem &gemm) {
      const TargetCode code = plan_code(spec, target.target);
      for (int variant = 0; variant < kGemmVariantCount; ++variant) {
        if (code.has(variant)) planned.insert(kGemmVariants[variant].name);
      }
      for (const std::string &name : variants_run(target.target, spec, gemm)) reached.insert(name);
    };
    for (const VariantCase &each : every_case()) take(parse_spec(each.spec), each.problem());
    // A scan that reports nothing sends the product to `exact`.
    GemmProblem in_place = random_product(WIDEN_BF16, WIDEN_BF16, {70, 33, 40});
    in_place.c = in_place.out;
    take(parse_spec("gemm a=bf16 b=bf16 c=f32"), in_place);
    for (const std::string &name : planned)
      EXPECT_EQ(reached.count(name), 1) << name << " on " << target.name;
  }
}

}  // namespace
}  // namespace widen::test
