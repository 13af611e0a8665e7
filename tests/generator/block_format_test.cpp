// Every block format on every instruction set, against the reference. An instruction set that the
// host lacks is modelled.
#include <algorithm>
#include <cstdlib>

#include "generators/ops/spec_parser.h"
#include "runtime/tables/block_formats.h"
#include "tests/generator/instruction_sets.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

using TextOnSet = std::pair<std::string, widen_target>;

// Compiling is the cost, so the instruction sets take turns, unless WIDEN_TEST_EVERY_BLOCK is set.
std::vector<TextOnSet> specs_on_sets() {
  std::vector<widen_target> targets = cpu_targets();
  targets.erase(targets.begin());
  // It multiplies bytes and f32 as the instruction set below it does.
  targets.erase(std::remove(targets.begin(), targets.end(), WIDEN_TARGET_X86_AVX512_DOT),
                targets.end());
  const bool every = getenv("WIDEN_TEST_EVERY_BLOCK") != nullptr;
  std::vector<TextOnSet> all;
  for (const BlockFormat &format : kBlockFormats) {
    const std::string name = info(format.type).name;
    const std::string gemm = std::string("gemm a=") +
                             std::vector{"f32", "f16", "bf16"}[format.type / 3 % 3] + " b=" + name;
    std::vector<std::string> specs = {gemm + " quantize-a", gemm, "cast out=f32 in=" + name};
    if (format.is_written) specs.push_back("cast in=f32 out=" + name);
    for (size_t spec = 0; spec < specs.size(); ++spec) {
      for (size_t target = 0; target < targets.size(); ++target) {
        if (every || (format.type + spec) % targets.size() == target)
          all.emplace_back(specs[spec], targets[target]);
      }
    }
  }
  return all;
}

class EveryBlockFormat : public testing::TestWithParam<TextOnSet> {};

TEST_P(EveryBlockFormat, EqualsTheReference) {
  const auto &[text, target] = GetParam();
  expect_verified(library_for(parse_spec(text), target), runs_on(target), 1);
}

INSTANTIATE_TEST_SUITE_P(, EveryBlockFormat, testing::ValuesIn(specs_on_sets()),
                         [](const auto &each) {
                           return test_name(each.param.first + " on " +
                                            target_info(each.param.second).name);
                         });

}  // namespace
}  // namespace widen::test
