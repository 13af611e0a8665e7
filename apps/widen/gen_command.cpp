#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <memory>

#include "apps/harness/operation.h"
#include "apps/tune/tuner.h"
#include "apps/widen/options.h"
#include "generators/compiler/library_writer.h"
#include "generators/ops/spec_parser.h"
#include "runtime/tables/gemm_variants.h"

namespace widen::cli {
namespace {

struct GenRequest {
  Spec specs[kKindCount];
  std::vector<std::string> named_specs;
  std::optional<std::string> targets;
  std::string system = "linux";
  std::string name;
  std::string folder;
  tune::TuningSource tuning;
  std::string autoscheduler;
  bool bare = false;
};

NamedSpec parse_named_spec(const std::string &text) {
  const size_t end = text.find_first_of(":=");
  const std::string name = CLI::detail::trim_copy(text.substr(0, end));
  if (end == std::string::npos || name.empty() || name.find(' ') != std::string::npos) {
    throw std::invalid_argument("--kernel is '" + text +
                                "'; write a name and a spec, as in 'dense: gemm a=f16 b=f16'");
  }
  try {
    return {name, parse_spec(text.substr(end + 1))};
  } catch (const std::invalid_argument &error) {
    throw std::invalid_argument("kernel " + name + ": " + error.what());
  }
}

void require_usable(const NamedSpec &kernel) {
  widen_error error{};
  const auto check = harness::operation(kernel.spec.kind).check_usable;
  if (check == nullptr || check(kernel.spec, &error) == WIDEN_OK) return;
  throw std::invalid_argument("kernel " + kernel.name + ": " + error.message);
}

void add_bare_functions(std::vector<NamedSpec> &kernels, const std::vector<widen_target> &targets) {
  if (std::all_of(targets.begin(), targets.end(), is_gpu))
    throw std::invalid_argument("--bare needs a CPU among the targets");
  bool any = false;
  for (NamedSpec &kernel : kernels) any |= kernel.has_bare = takes_only_pointers(kernel.spec);
  if (any) return;
  throw std::invalid_argument(
      "--bare needs a GEMM with --m, --n and --k of at most " + std::to_string(kSmallExtent) +
      ", --a-layout mk, --b-layout kn, and no zero points, batch-reduce or step of the epilogue");
}

std::vector<TunedSpec> tuned_specs(const GenRequest &request, const std::vector<NamedSpec> &kernels,
                                   const std::vector<widen_target> &targets) {
  std::vector<Spec> specs(kernels.size());
  for (size_t at = 0; at < specs.size(); ++at) specs[at] = kernels[at].spec;
  if (request.tuning.path.empty() && request.autoscheduler.empty()) return {};
  if (request.autoscheduler.empty()) return tune::tuned_for_library(request.tuning, specs, targets);
  if (request.tuning.path.empty())
    return tune::autoscheduled(request.autoscheduler, specs, targets);
  throw std::invalid_argument("--tuning and --autoscheduler both choose the schedule; give one");
}

void generate(const CLI::App &gen, const GenRequest &request) {
  std::vector<NamedSpec> kernels;
  for (const Spec &spec : request.specs) {
    if (gen.got_subcommand(kKindNames[spec.kind])) {
      kernels.push_back({request.name, completed(spec)});
    }
  }
  for (const std::string &text : request.named_specs) kernels.push_back(parse_named_spec(text));
  if (kernels.empty()) {
    throw std::invalid_argument("there is nothing to generate; name one of " +
                                CLI::detail::join(kKindNames, ", ") + ", or give --kernel");
  }
  if (request.name.empty()) throw std::invalid_argument("give the library a name with --name");
  if (request.folder.empty()) throw std::invalid_argument("name the output folder with -o");
  for (const NamedSpec &kernel : kernels) require_usable(kernel);

  const std::filesystem::path folder = request.folder;
  const TargetSystem &system = parse_system(request.system);
  const bool is_linux = request.system == "linux";
  const std::vector<widen_target> targets =
      parse_targets(request.targets.value_or(is_linux ? "host" : system.usual_family));
  if (request.bare) add_bare_functions(kernels, targets);
  const std::vector<TunedSpec> tuned = tuned_specs(request, kernels, targets);
  write_library(request.name, kernels, targets, system, folder, tuned);
  std::cout << "wrote "
            << (folder / (is_linux ? "lib" + request.name + ".a" : "CMakeLists.txt")).string()
            << " and " << (folder / (request.name + ".h")).string() << '\n';
  for (const NamedSpec &kernel : kernels) {
    std::cout << "  " << kernel.name << ": " << spec_text(kernel.spec).c_str() << '\n';
  }
  for (const TunedSpec &each : tuned) {
    std::cout << "  " << kernels[each.replaces].name << " is "
              << (request.tuning.path.empty() ? "scheduled by " + request.autoscheduler : "tuned")
              << " for " << spec_text(each.spec).c_str() << " on " << target_info(each.target).name
              << '\n';
  }
}

void add_library_options(CLI::App &command, GenRequest &request) {
  add_text(command, "--target", "LIST",
           "Targets, separated by commas; x86 and arm mean every instruction set (default: host, "
           "or with --os the system's usual CPUs)",
           [&request](const std::string &list) { request.targets = list; });
  add_text(command, "--os", "linux|android|macos|ios|windows",
           "The system. For any but Linux, DIR gets a CMake project in place of libNAME.a",
           request.system);
  add_text(command, "--name", "NAME", "Name of the library, and of its C function", request.name);
  add_text(command, "-o,--output", "DIR", "Folder for libNAME.a and NAME.h", request.folder);
  command
      .add_option("--kernel", request.named_specs,
                  "Add the C function FUNCTION to the library; may be repeated")
      ->allow_extra_args(false)
      ->type_name("'FUNCTION: SPEC'");
  command.add_flag(
      "--bare", request.bare,
      "Add FUNCTION_bare(a, b, out), which checks nothing, for each small, fixed GEMM");
  add_tuning_option(command, request.tuning.path);
  command.add_flag("--shared-tuning", request.tuning.is_shared,
                   "That file serves other libraries too, and need have no entry for this one");
  add_text(command, "--autoscheduler", "NAME",
           "Let Halide schedule GEMMs and reductions: Adams2019, Li2018 or Mullapudi2016",
           request.autoscheduler);
}

}  // namespace

void add_gen_command(CLI::App &app) {
  const auto request = std::make_shared<GenRequest>();
  CLI::App *gen = app.add_subcommand("gen", "Generate a static C library");
  gen->require_subcommand(0, 1);
  gen->footer(
      "Examples:\n"
      "  widen gen gemm --a f16 --b f16 --target x86 --name matmul -o kernels\n"
      "  widen gen --kernel 'dense: gemm a=bf16 b=bf16 bias=f32' \\\n"
      "            --kernel 'to_bf16: cast in=f32 out=bf16' --target x86 --name model -o kernels");
  add_library_options(*gen, *request);
  for (int32_t kind = 0; kind < kKindCount; ++kind) {
    Spec &spec = request->specs[kind];
    spec.kind = static_cast<Kind>(kind);
    const std::string name = kKindNames[kind];
    CLI::App *command = gen->add_subcommand(name, "Generate a " + name + " kernel");
    command->footer(std::string("Types: ") + type_names().c_str() + "\n\nExample:\n  widen gen " +
                    name + " " + harness::operation(spec.kind).example +
                    " --target x86 -o kernels");
    add_spec_flags(*command, spec);
    add_library_options(*command, *request);
  }
  gen->callback([gen, request] { generate(*gen, *request); });
}

}  // namespace widen::cli
