// Every block format on every level, against the reference. A level that the host lacks is
// modelled.
#include <algorithm>
#include <cstdlib>

#include "generators/ops/spec_parser.h"
#include "runtime/tables/block_formats.h"
#include "tests/generator/levels.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

using TextOnLevel = std::pair<std::string, widen_target>;

// Compiling is the cost, so the levels take turns, unless WIDEN_TEST_EVERY_BLOCK is set.
std::vector<TextOnLevel> specs_on_levels() {
  std::vector<widen_target> levels = cpu_targets();
  levels.erase(levels.begin());
  // It multiplies bytes and f32 as the level below it does.
  levels.erase(std::remove(levels.begin(), levels.end(), WIDEN_TARGET_X86_AVX512_DOT),
               levels.end());
  const bool every = getenv("WIDEN_TEST_EVERY_BLOCK") != nullptr;
  std::vector<TextOnLevel> all;
  for (const BlockFormat &format : kBlockFormats) {
    const std::string name = info(format.type).name;
    const std::string gemm = std::string("gemm a=") +
                             std::vector{"f32", "f16", "bf16"}[format.type / 3 % 3] + " b=" + name;
    std::vector<std::string> specs = {gemm + " quantize-a", gemm, "cast out=f32 in=" + name};
    if (format.is_written) specs.push_back("cast in=f32 out=" + name);
    for (size_t spec = 0; spec < specs.size(); ++spec) {
      for (size_t level = 0; level < levels.size(); ++level) {
        if (every || (format.type + spec) % levels.size() == level)
          all.emplace_back(specs[spec], levels[level]);
      }
    }
  }
  return all;
}

class EveryBlockFormat : public testing::TestWithParam<TextOnLevel> {};

TEST_P(EveryBlockFormat, EqualsTheReference) {
  const auto &[text, level] = GetParam();
  expect_verified(library_for(parse_spec(text), level), runs_on(level), 1);
}

INSTANTIATE_TEST_SUITE_P(, EveryBlockFormat, testing::ValuesIn(specs_on_levels()),
                         [](const auto &each) {
                           return test_name(each.param.first + " on " +
                                            target_info(each.param.second).name);
                         });

}  // namespace
}  // namespace widen::test
