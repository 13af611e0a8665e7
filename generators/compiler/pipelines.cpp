#include "generators/compiler/pipelines.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>
#include <regex>
#include <sstream>
#include <stdexcept>

#include "Halide.h"
#include "generators/compiler/cache.h"
#include "generators/compiler/gpu_programs.h"
#include "generators/compiler/loop_nest.h"
#include "generators/compiler/process.h"
#include "generators/compiler/toolchain.h"
#include "generators/compiler/tuned_spec.h"
#include "generators/ops/autoscheduled.h"
#include "generators/ops/kinds.h"
#include "generators/ops/spec_parser.h"

namespace widen {

// A line for each operation and family, with the hash of its sources. The build defines it.
extern const char kSourceFingerprints[];

namespace {

using Halide::OutputFileType;
using Halide::Target;

const Machine &code_machine(const PipelineId &id) {
  return machine_for(id.modelled_on != WIDEN_TARGET_HOST ? id.modelled_on : id.target);
}

Halide::Internal::AbstractGeneratorPtr make_generator(const PipelineId &id, const Destination &to) {
  Target target(std::string(to.system->halide_name(to.family)) + "-" +
                code_machine(id).halide_target);
  // The runtime has checked everything, and Halide's runtime is not linked.
  target.set_features({Target::NoRuntime, Target::NoAsserts, Target::NoBoundsQuery});
  Halide::AutoschedulerParams autoscheduler;
  if (id.tuning.autoscheduler != 0) {
    autoscheduler =
        load_autoscheduler(kAutoschedulers[id.tuning.autoscheduler - 1], id.tuning.seed);
  }
  auto generator = Halide::Internal::GeneratorRegistry::create(
      kKindNames[id.spec.kind], Halide::GeneratorContext(target, autoscheduler));
  generator->set_generatorparam_values({{"spec", spec_text(id.spec).c_str()},
                                        {"level", target_info(id.target).name},
                                        {"tile_rows", std::to_string(id.tuning.tile_rows)},
                                        {"tile_vectors", std::to_string(id.tuning.tile_vectors)},
                                        {"prefetch", std::to_string(id.tuning.prefetch)},
                                        {"variant", std::to_string(id.variant)}});
  return generator;
}

template <typename Action>
auto with_generator(const PipelineId &id, const Destination &to, const Action &action) {
  try {
    return action(*make_generator(id, to));
  } catch (const Halide::Error &error) {
    const int32_t number = id.tuning.autoscheduler;
    const std::string failure = number == 0 ? "Halide could not compile `"
                                            : std::string("choose another schedule: Halide's ") +
                                                  kAutoschedulers[number - 1] + " fails on `";
    throw std::runtime_error(failure + spec_text(id.spec).c_str() + "` for " +
                             target_info(id.target).name + ": " + error.what());
  }
}

// The generator's own build_module leaves no room between scheduling and lowering.
Halide::Module build_autoscheduled(Halide::Internal::AbstractGenerator &generator,
                                   const std::string &name) {
  const Halide::GeneratorContext context = generator.context();
  const Halide::Pipeline pipeline = generator.build_pipeline();
  autoschedule(pipeline, context);
  std::vector<Halide::Argument> arguments;
  for (const auto &argument : generator.arginfos()) {
    if (argument.dir != Halide::Internal::ArgInfoDirection::Input) continue;
    const Halide::Parameter input = generator.input_parameter(argument.name).front();
    const auto kind =
        input.is_buffer() ? Halide::Argument::InputBuffer : Halide::Argument::InputScalar;
    arguments.emplace_back(input.name(), kind, input.type(), input.dimensions(),
                           Halide::ArgumentEstimates());
  }
  return lower_autoscheduled(pipeline, arguments, name, context.target());
}

std::string compile(const PipelineId &id, const Destination &to, OutputFileType type) {
  return with_generator(id, to, [&](Halide::Internal::AbstractGenerator &generator) {
    const std::string name = pipeline_symbol(id) + to.suffix;
    const Halide::Module module = id.tuning.autoscheduler != 0
                                      ? build_autoscheduled(generator, name)
                                      : generator.build_module(name);
    return written_by([&](const std::string &file) { module.compile({{type, file}}); });
  });
}

// The system's objdump reads only its own objects, but it is quicker than compiling again.
std::string listing_of(const PipelineId &id, const Destination &to,
                       const std::string &object_code) {
  if (!to.is_linux()) return compile(id, to, OutputFileType::assembly);
  const TemporaryFolder folder;
  const std::filesystem::path object = folder.path() / "pipeline.o";
  write_text_file(object, object_code);
  return run_family_tool(target_info(id.target).family, "objdump",
                         {"-d", "--no-show-raw-insn", "--no-addresses", object});
}

bool holds_forbidden_instruction(const PipelineId &id, const Destination &to,
                                 const std::string &object_code) {
  const char *forbidden = code_machine(id).forbidden;
  if (forbidden == nullptr) return false;
  const std::regex pattern(forbidden, std::regex::optimize);
  std::istringstream listing(listing_of(id, to, object_code));
  for (std::string mnemonic, operands; listing >> mnemonic; std::getline(listing, operands)) {
    if (std::regex_match(mnemonic, pattern)) return true;
  }
  return false;
}

// LLVM cannot be told to leave out AMD's SSE4a, which it uses for rows of a few bytes.
std::string compile_cpu_pipeline(PipelineId id, const Destination &to) {
  for (;; id.modelled_on = code_machine(id).fallback) {
    std::string object_code = compile(id, to, OutputFileType::object);
    if (!holds_forbidden_instruction(id, to, object_code)) return object_code;
    if (code_machine(id).fallback == WIDEN_TARGET_HOST)
      throw std::runtime_error(pipeline_symbol(id) + " has an instruction that its target lacks");
  }
}

// The lowest target with the same code. A float GEMM, for one, gains nothing from VNNI.
widen_target compiled_as(const Spec &spec, widen_target target, const Schedule &tuning) {
  const Machine &machine = machine_for(target);
  const TargetCode code = plan_code(spec, target, tuning);
  const auto converts_natively = [&spec](const Machine &any) {
    const auto passes_through_f16 = [&spec](const SpecKey &key) {
      const widen_type type = key.value == SpecKey::kType ? spec.*key.field : WIDEN_NO_TYPE;
      return is_block(type) || (is_float(type) && holds(WIDEN_F16, type));
    };
    return any.has_f16 && std::any_of(spec_keys().begin(), spec_keys().end(), passes_through_f16);
  };
  const auto has_same_code = [&](const Machine &other) {
    const TargetCode other_code = plan_code(spec, other.target, tuning);
    return strcmp(target_info(other.target).family, target_info(target).family) == 0 &&
           other.vector_bytes == machine.vector_bytes && other_code.variants == code.variants &&
           converts_natively(other) == converts_natively(machine) &&
           memcmp(&other_code.geometry, &code.geometry, sizeof(Geometry)) == 0;
  };
  return std::find_if(machines().begin(), machines().end(), has_same_code)->target;
}

}  // namespace

TargetCode plan_code(const Spec &spec, widen_target target, const Schedule &tuning) {
  if (is_gpu(target)) return plan_gpu_code(spec, target);
  TargetCode code = kind_info(spec.kind).plan(spec, tuned(machine_for(target), tuning));
  if (tuning.autoscheduler != 0) code.variants = kind_info(spec.kind).plain_variants;
  return code;
}

PipelineId pipeline_of(const Spec &spec, widen_target target, int variant, const Schedule &tuning) {
  if (is_gpu(target) || tuning.autoscheduler != 0)
    return {spec, target, variant, WIDEN_TARGET_HOST, tuning};
  const auto part = kind_info(spec.kind).part_read_by;
  return {part != nullptr ? completed(part(spec, variant)) : spec,
          compiled_as(spec, target, tuning), variant, WIDEN_TARGET_HOST, tuning};
}

const char *variant_name(Kind kind, int variant) {
  return kind_info(kind).variant_names[variant];
}

std::string present_variant_name(const std::string &name) {
  static const std::map<std::string, std::string> kFormer = {
      {"deep", "k-blocked"},
      {"deep-rows", "k-blocked-rows"},
      {"shallow", "whole-k"},
      {"in-place-deep", "in-place-k-blocked"},
      {"thin", "few-rows"},
      {"thin-turned", "few-rows-transposed"},
      {"row-turned", "one-row-transposed"},
      {"blocks-turned", "blocks-transposed"},
      {"blocks-row-turned", "blocks-row-transposed"},
      {"turned", "transposed"},
      {"blend", "sums"},
      {"few-blend", "few-sums"}};
  return kFormer.count(name) != 0 ? kFormer.at(name) : name;
}

std::string pipeline_symbol(const PipelineId &id) {
  const auto name = is_gpu(id.target) ? gpu_variant_name : variant_name;
  std::string symbol = std::string("widen ") + spec_text(id.spec).c_str() + " " +
                       target_info(id.target).name + " " + name(id.spec.kind, id.variant);
  const Schedule &tuning = id.tuning;
  if (tuning.autoscheduler != 0) (symbol += " ") += kAutoschedulers[tuning.autoscheduler - 1];
  if (tuning.tile_rows != 0 || tuning.tile_vectors != 0) {
    symbol += Text().add(" %dx%d", tuning.tile_rows, tuning.tile_vectors).c_str();
  }
  if (tuning.prefetch != 0) symbol += " ahead " + std::to_string(tuning.prefetch);
  if (tuning.seed != 0) symbol += " seed " + std::to_string(tuning.seed);
  std::replace_if(
      symbol.begin(), symbol.end(), [](char c) { return std::isalnum(c) == 0; }, '_');
  return symbol;
}

std::string pipeline_key(const PipelineId &id, const Destination &to) {
  const char *sources =
      strstr(kSourceFingerprints,
             Text().add("%s %s ", kKindNames[id.spec.kind], target_info(id.target).family).c_str());
  return pipeline_symbol(id) + to.suffix + " for " + to.family + " " +
         to.system->halide_name(to.family) + ", as for target " + std::to_string(id.modelled_on) +
         ", from " + std::string(sources, strchr(sources, '\n'));
}

std::string compile_pipeline(const PipelineId &id, const Destination &to) {
  return cached(pipeline_key(id, to), [&] {
    return is_gpu(id.target) ? compile_gpu_pipeline(id, to) : compile_cpu_pipeline(id, to);
  });
}

std::string pipeline_assembly(const PipelineId &id) {
  return compile(id, {}, OutputFileType::assembly);
}

std::string pipeline_loop_nest(const PipelineId &id) {
  return with_generator(id, {}, [](Halide::Internal::AbstractGenerator &generator) {
    return loop_nest(generator.build_pipeline());
  });
}

}  // namespace widen
