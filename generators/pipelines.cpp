#include "generators/pipelines.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <iostream>
#include <regex>
#include <sstream>
#include <stdexcept>

#include "Halide.h"
#include "generators/kinds.h"
#include "generators/process.h"
#include "generators/toolchain.h"

namespace widen {
namespace {

using Halide::OutputFileType;
using Halide::Target;

const Machine &code_machine(const PipelineId &id) {
  return machine_for(id.modelled ? WIDEN_TARGET_X86_AVX2 : id.target);
}

Halide::Internal::AbstractGeneratorPtr make_generator(const PipelineId &id) {
  Target target(std::string("linux-") + code_machine(id).halide_target);
  // The runtime has checked everything, and Halide's runtime is not linked.
  target.set_features({Target::NoRuntime, Target::NoAsserts, Target::NoBoundsQuery});
  auto generator = Halide::Internal::GeneratorRegistry::create(kKindNames[id.spec.kind],
                                                               Halide::GeneratorContext(target));
  generator->set_generatorparam_values({{"spec", spec_text(id.spec).c_str()},
                                        {"level", target_info(id.target).name},
                                        {"variant", std::to_string(id.variant)}});
  return generator;
}

template <typename Action>
auto with_generator(const PipelineId &id, const Action &action) {
  try {
    return action(*make_generator(id));
  } catch (const Halide::Error &error) {
    throw std::runtime_error(std::string("Halide could not compile `") +
                             spec_text(id.spec).c_str() + "` for " + target_info(id.target).name +
                             ": " + error.what());
  }
}

void compile(const PipelineId &id, OutputFileType type, const std::filesystem::path &path) {
  with_generator(id, [&](Halide::Internal::AbstractGenerator &generator) {
    generator.build_module(pipeline_symbol(id)).compile({{type, path.string()}});
  });
}

void check_instructions(const PipelineId &id, const std::filesystem::path &object) {
  const char *forbidden = code_machine(id).forbidden;
  if (forbidden == nullptr) return;
  const std::regex pattern(forbidden, std::regex::optimize);
  std::istringstream listing(
      run_family_tool(target_info(id.target).family, "objdump",
                      {"-d", "--no-show-raw-insn", "--no-addresses", object}));
  for (std::string mnemonic, operands; listing >> mnemonic; std::getline(listing, operands)) {
    if (!std::regex_match(mnemonic, pattern)) continue;
    throw std::runtime_error("LLVM put " + mnemonic + " into " + pipeline_symbol(id) +
                             ", but not every CPU of that target has it; please report this");
  }
}

}  // namespace

LevelPlan plan_level(const Spec &spec, widen_target target) {
  const auto plan = schedules_of(spec.kind).plan;
  const Machine &machine = machine_for(target);
  const Level level = plan(spec, machine);
  const auto converts_natively = [&spec](const Machine &any) {
    const auto passes_through_f16 = [&spec](const SpecKey &key) {
      const widen_type type = key.value == SpecKey::kType ? spec.*key.field : WIDEN_NO_TYPE;
      return is_float(type) && holds(WIDEN_F16, type);
    };
    return any.has_f16 && std::any_of(spec_keys().begin(), spec_keys().end(), passes_through_f16);
  };
  const auto has_same_code = [&](const Machine &other) {
    const Level other_level = plan(spec, other);
    return strcmp(target_info(other.target).family, target_info(target).family) == 0 &&
           other.vector_bytes == machine.vector_bytes && other_level.variants == level.variants &&
           converts_natively(other) == converts_natively(machine) &&
           memcmp(&other_level.geometry, &level.geometry, sizeof(Geometry)) == 0;
  };
  return {level, std::find_if(machines().begin(), machines().end(), has_same_code)->target};
}

const char *variant_name(Kind kind, int variant) {
  return schedules_of(kind).variant_names[variant];
}

std::string pipeline_symbol(const PipelineId &id) {
  std::string symbol = std::string("widen ") + spec_text(id.spec).c_str() + " " +
                       target_info(id.target).name + " " + variant_name(id.spec.kind, id.variant);
  std::replace_if(
      symbol.begin(), symbol.end(), [](char c) { return std::isalnum(c) == 0; }, '_');
  return symbol;
}

void compile_pipeline(const PipelineId &id, const std::filesystem::path &object) {
  compile(id, OutputFileType::object, object);
  check_instructions(id, object);
}

std::string pipeline_assembly(const PipelineId &id) {
  const TemporaryFolder folder;
  compile(id, OutputFileType::assembly, folder.path() / "pipeline.s");
  return read_text_file(folder.path() / "pipeline.s");
}

std::string pipeline_loop_nest(const PipelineId &id) {
  return with_generator(id, [](Halide::Internal::AbstractGenerator &generator) {
    Halide::Pipeline pipeline = generator.build_pipeline();
    // Halide prints the nest nowhere else.
    std::ostringstream nest;
    const auto restore = [](std::streambuf *buffer) { std::cerr.rdbuf(buffer); };
    const std::unique_ptr<std::streambuf, decltype(restore)> saved(std::cerr.rdbuf(nest.rdbuf()),
                                                                   restore);
    pipeline.print_loop_nest();
    return nest.str();
  });
}

}  // namespace widen
