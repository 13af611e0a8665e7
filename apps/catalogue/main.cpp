// The build's tool for libwiden.a. cmake/catalogue.cmake runs it as
//   widen-catalogue MODE FILE TARGETS --tuning=[FILE] SPEC...
// The mode `object` writes the pipelines that only the last spec needs, `tuned` those that only the
// tuning needs, and `table` the source of the table.
#include <iostream>

#include "apps/tune/tuner.h"
#include "generators/compiler/kernel_objects.h"
#include "generators/compiler/process.h"
#include "generators/compiler/toolchain.h"
#include "generators/ops/spec_parser.h"

namespace {

using namespace widen;

// Without the first `earlier` pipelines, which other objects hold.
void write_object(std::vector<PipelineId> ids, size_t earlier,
                  const std::vector<widen_target> &targets, const std::filesystem::path &path) {
  const TemporaryFolder work;
  std::vector<std::string> objects;
  std::vector<std::string> symbols;
  ids.erase(ids.begin(), ids.begin() + static_cast<ptrdiff_t>(earlier));
  for (const PipelineId &id : ids) {
    symbols.push_back(pipeline_symbol(id) + "_argv");
    write_text_file(objects.emplace_back(work.path() / (std::to_string(symbols.size()) + ".o")),
                    compile_pipeline(id, {family_of(targets)}));
  }
  if (ids.empty())
    return void(run_family_tool(family_of(targets), "as", {"/dev/null", "-o", path}));
  seal_objects(family_of(targets), objects, symbols, path);
}

}  // namespace

int main(int argc, char **argv) {
  const std::vector<std::string> words(argv, argv + argc);
  clear_leftovers_when_stopped();
  try {
    const std::vector<widen_target> targets = parse_targets(words.at(3));
    std::vector<Spec> specs;
    for (size_t index = 5; index < words.size(); ++index) specs.push_back(parse_spec(words[index]));
    const std::string tuning = words.at(4).substr(words[4].find('=') + 1);
    std::vector<TunedSpec> tuned;
    if (!tuning.empty()) tuned = tune::tuned_for_library({tuning, true}, specs, targets);
    if (words[1] != "table") {
      const std::vector<Spec> earlier(specs.begin(), specs.end() - (words[1] == "object" ? 1 : 0));
      write_object(pipelines_of(specs, targets, tuned), pipelines_of(earlier, targets).size(),
                   targets, words[2]);
    } else {
      write_text_file(words[2], kernel_table_source(specs, targets, tuned) +
                                    "const widen::Library widen::kCatalogue = {kernels, " +
                                    std::to_string(specs.size()) + "};\n");
    }
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "widen-catalogue: " << error.what() << '\n';
    return 1;
  }
}
