#include "apps/widen/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "generators/ops/spec_parser.h"
#include "runtime/core/gpu_calls.h"
#include "runtime/core/thread_pool.h"

namespace widen::cli {
namespace {

void add_spec_flag(CLI::App &command, const SpecKey &key, const Setter &set) {
  const std::string flag = std::string("--") + key.name;
  if (key.value == SpecKey::kFlag) {
    command.add_flag_callback(
        flag, [set] { set(""); }, key.help);
    return;
  }
  const char *value_name = key.value == SpecKey::kType ? "TYPE" : "N";
  if (key.value == SpecKey::kChoice) value_name = key.choices + (key.choices[0] == '|' ? 1 : 0);
  add_text(command, flag, value_name, key.help, set);
}

// A family stands for its best instruction set here.
widen_target runnable_target(const std::string &name, bool opens_gpu) {
  if (name.find(',') != std::string::npos) {
    throw std::invalid_argument("--target is '" + name + "', but this command takes one target");
  }
  const std::vector<widen_target> targets = parse_targets(name);
  widen_error needs{};
  for (auto code = targets.rbegin(); code != targets.rend(); ++code) {
    if ((is_gpu(*code) && !opens_gpu) || gpu::can_run(*code, &needs)) return *code;
  }
  throw std::invalid_argument("target " + name + " is unavailable: it needs " + needs.message +
                              "; `widen targets` lists those that run here");
}

}  // namespace

CLI::Option *add_text(CLI::App &command, const std::string &flag, const std::string &value_name,
                      const std::string &help, const Setter &set) {
  return command.add_option_function<std::string>(flag, set, help)->type_name(value_name);
}

CLI::Option *add_text(CLI::App &command, const std::string &flag, const std::string &value_name,
                      const std::string &help, std::string &value) {
  return command.add_option(flag, value, help)->type_name(value_name);
}

void add_number(CLI::App &command, const std::string &flag, std::optional<double> &value,
                const std::string &help) {
  add_text(command, flag, "X", help,
           [flag, &value](const std::string &text) { value = parse_number(flag, text); });
}

std::string with_default(const std::string &help, int64_t value) {
  return help + " (default: " + std::to_string(value) + ")";
}

void add_spec_flags(CLI::App &command, Spec &spec, const std::vector<std::string> &only) {
  for (const SpecKey &key : spec_keys()) {
    const bool wanted = only.empty() || std::count(only.begin(), only.end(), key.name) > 0;
    if (!wanted || !key.belongs_to(spec.kind)) continue;
    add_spec_flag(command, key,
                  [&spec, &key](const std::string &value) { set_key(spec, key.name, value); });
  }
}

void add_activation_option(CLI::App &command, Spec &spec, widen_activation last) {
  std::vector<std::string> names = CLI::detail::split(kActivationChoices, '|');
  names.resize(last + 1);
  const auto set = [&spec, names](const std::string &name) {
    if (std::count(names.begin(), names.end(), name) == 0) {
      throw std::invalid_argument("unknown activation '" + name + "'; use one of " +
                                  CLI::detail::join(names, ", "));
    }
    set_key(spec, "activation", name);
  };
  add_text(command, "--activation", CLI::detail::join(names, "|"), "Apply an activation", set);
}

Spec SpecWords::spec() const {
  if (words.empty()) {
    throw std::invalid_argument("name the kernel: one of " + CLI::detail::join(kKindNames, ", ") +
                                ", and then its keys, as in gemm a=f16 b=f16");
  }
  return parse_spec(CLI::detail::join(words, " ") + " " + CLI::detail::join(flags, " "));
}

void add_spec_words(CLI::App &command, SpecWords &spec) {
  command
      .add_option("spec", spec.words, "The kernel, as in gemm a=f16 b=f16; each key is also a flag")
      ->type_name("SPEC");
  for (const SpecKey &key : spec_keys()) {
    // Where kinds give one name to different keys, one flag serves them all.
    if (CLI::Option *shared = command.get_option_no_throw(std::string("--") + key.name)) {
      shared->description(shared->get_description() + "; or: " + key.help);
      shared->type_name(shared->get_type_name() +
                        (key.value == SpecKey::kChoice ? key.choices : "|N"));
      continue;
    }
    add_spec_flag(command, key, [&spec, &key](const std::string &value) {
      if (value.find_first_of(" \t\n\v\f\r") != std::string::npos) {
        throw std::invalid_argument(std::string("--") + key.name + " is '" + value +
                                    "', but it takes one word");
      }
      spec.flags.push_back(key.name + (key.value == SpecKey::kFlag ? "" : "=" + value));
    });
  }
}

void add_context_options(CLI::App &command, widen_context &context, bool opens_gpu) {
  context.struct_size = sizeof(context);
  const auto set = [&context, opens_gpu](const std::string &name) {
    context.target = runnable_target(name, opens_gpu);
  };
  add_text(command, "--target", "TARGET", "A target that `widen targets` lists (default: host)",
           set);
  add_integer(command, "--threads",
              "Threads to use (default: WIDEN_NUM_THREADS, else those allowed)", context.threads, 1,
              kMaxThreads);
}

CLI::Option *add_tuning_option(CLI::App &command, std::string &path) {
  return add_text(command, "--tuning", "FILE", "Use what `widen tune` wrote to this file", path)
      ->check([](const std::string &name) { return name.empty() ? "the name is empty" : ""; });
}

const char *target_name(const widen_context &context) {
  const widen_target target = context.target;
  return target_info(target == WIDEN_TARGET_HOST ? best_available_target() : target).name;
}

}  // namespace widen::cli
