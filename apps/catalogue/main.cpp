// The build's tool for libwiden.a. cmake/catalogue.cmake runs it as
//   widen-catalogue object FILE.o   TARGETS SPEC...   the pipelines that only the last needs
//   widen-catalogue table  FILE.cpp TARGETS SPEC...
#include <iostream>

#include "generators/compiler/kernel_objects.h"
#include "generators/compiler/process.h"
#include "generators/compiler/toolchain.h"
#include "generators/ops/spec_parser.h"

namespace {

using namespace widen;

void write_object(const std::vector<Spec> &specs, const std::vector<widen_target> &targets,
                  const std::filesystem::path &path) {
  const TemporaryFolder work;
  std::vector<std::string> objects;
  std::vector<std::string> symbols;
  std::vector<PipelineId> ids = pipelines_of(specs, targets);
  const size_t earlier = pipelines_of({specs.begin(), specs.end() - 1}, targets).size();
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
    for (size_t index = 4; index < words.size(); ++index) specs.push_back(parse_spec(words[index]));
    if (words[1] == "object") {
      write_object(specs, targets, words[2]);
    } else {
      write_text_file(words[2], kernel_table_source(specs, targets) +
                                    "const widen::Library widen::kCatalogue = {kernels, " +
                                    std::to_string(specs.size()) + "};\n");
    }
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "widen-catalogue: " << error.what() << '\n';
    return 1;
  }
}
