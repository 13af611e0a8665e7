// Kernels outside the catalogue, compiled on the spot, against the reference.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "generators/compiler/jit.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/selection.h"
#include "tests/generator/instruction_sets.h"
#include "tests/support/support.h"

namespace widen::test {

Library library_under_test() {
  if (!is_gpu(gpu_under_test())) return with_jit(kCatalogue);
  // The catalogue has no GPU code, so its specs are compiled on the spot.
  return {nullptr, 0, [](const Spec &call, widen_error *error) {
            Selection known;
            select_kernel(kCatalogue, call, WIDEN_TARGET_REFERENCE, known, nullptr);
            return known.kernel != nullptr ? jit_library(known.kernel->spec).kernels
                                           : with_jit().make(call, error);
          }};
}

namespace {

// Draws from the table of keys until the spec makes sense.
Spec draw_spec(Random &random) {
  const bool integers = random.one_in(2);
  const bool blocks = !integers && random.one_in(3);
  while (true) {
    Spec spec;
    for (const SpecKey &key : spec_keys()) {
      const bool operand = key.field == &Spec::a || key.field == &Spec::b;
      if (!key.belongs_to(kGemm)) continue;
      if (!operand && !random.one_in(key.match == SpecKey::kRestricts ? 5 : 2)) continue;
      int64_t most = 1;
      if (key.value == SpecKey::kType) most = kTypeCount;
      if (key.value == SpecKey::kExtent) most = key.field == &Spec::k ? 600 : 70;
      if (key.value == SpecKey::kChoice) {
        most = std::count(key.choices, key.choices + strlen(key.choices), '|');
      }
      spec.*key.field = static_cast<int32_t>(random.between(1, most));
    }
    if (is_block(spec.b) != blocks) continue;
    if (complete(spec, nullptr) == WIDEN_OK && is_integer(spec.acc) == integers) return spec;
  }
}

// For a longer hunt, set WIDEN_TEST_SPECS.
int drawn_spec_count() {
  const char *count = getenv("WIDEN_TEST_SPECS");
  return count != nullptr ? std::stoi(count) : 12;
}

class DrawnSpec : public testing::TestWithParam<int> {};

// Compiling is the cost, so each spec gets one instruction set, and the instruction sets take
// turns. One that the host lacks is modelled, if it can be.
TEST_P(DrawnSpec, EqualsTheReference) {
  std::vector<widen_target> targets;
  for (const widen_target target : cpu_targets()) {
    if (target != WIDEN_TARGET_REFERENCE && is_available(runs_on(target)))
      targets.push_back(target);
  }
  if (targets.empty()) GTEST_SKIP() << "no instruction set runs here";
  Random random(GetParam());
  const Spec spec = draw_spec(random);
  const widen_target target = targets[GetParam() % targets.size()];
  const uint64_t seed = GetParam() * 1000;
  expect_verified(library_for(spec, target), runs_on(target), seed);
}

INSTANTIATE_TEST_SUITE_P(, DrawnSpec, testing::Range(0, drawn_spec_count()));

using SpecOnSet = std::pair<const char *, widen_target>;

class ModelledSet : public testing::TestWithParam<SpecOnSet> {};

TEST_P(ModelledSet, ItsTilingCompiledForAvx2EqualsTheReference) {
  const auto [text, target] = GetParam();
  const Spec spec = parse_spec(text);
  expect_verified(jit_library_modelling(spec, target), WIDEN_TARGET_X86_AVX2, 1);
}

INSTANTIATE_TEST_SUITE_P(
    , ModelledSet,
    testing::Values(
        SpecOnSet{"gemm a=f32 b=f32", WIDEN_TARGET_X86_AVX512},
        SpecOnSet{"gemm a=i8 b=i8", WIDEN_TARGET_X86_AVX512},
        SpecOnSet{"gemm a=u8 b=i8", WIDEN_TARGET_X86_AVX512_VNNI},
        SpecOnSet{"gemm a=bf16 b=bf16", WIDEN_TARGET_X86_AVX512_DOT},
        SpecOnSet{"attention q=bf16 k=f16 v=bf16 out=f16 mask=f16 softcap sinks=bf16",
                  WIDEN_TARGET_X86_AVX512},
        SpecOnSet{"attention q=f16 k=bf16 v=f32 out=bf16 mask=u8", WIDEN_TARGET_X86_AVX2},
        SpecOnSet{"softmax in=bf16 out=f16", WIDEN_TARGET_X86_AVX512},
        SpecOnSet{"norm op=layer in=f16 out=f16 weight=bf16 bias=f16", WIDEN_TARGET_X86_AVX512},
        SpecOnSet{"gemm a=f32 b=q4_0 quantize-a c=f32 activation=silu gate=f32",
                  WIDEN_TARGET_X86_AVX512_VNNI},
        SpecOnSet{"cast in=f16 out=bf16 activation=tanh gate=bf16", WIDEN_TARGET_X86_AVX512},
        // These have a tile that spans N.
        SpecOnSet{"gemm a=f64 b=f64 n=3 k=300 b-layout=kn", WIDEN_TARGET_X86_AVX512},
        SpecOnSet{"gemm a=u8 b=i8 n=7 k=70 b-layout=nk", WIDEN_TARGET_X86_AVX512_VNNI},
        SpecOnSet{"gemm a=bf16 b=bf16 n=7 k=300 b-layout=kn", WIDEN_TARGET_X86_AVX512_DOT}),
    [](const auto &each) {
      return test_name(std::string(each.param.first) + " on " +
                       target_info(each.param.second).name);
    });

}  // namespace
}  // namespace widen::test
