#include "apps/widen/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "apps/widen/numbers.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/gpu_calls.h"
#include "runtime/core/thread_pool.h"

namespace widen::cli {
namespace {

void add_spec_flag(CLI::App &command, const SpecKey &key,
                   const std::function<void(const std::string &)> &set) {
  const std::string flag = std::string("--") + key.name;
  if (key.value == SpecKey::kFlag) {
    command.add_flag_callback(
        flag, [set] { set(""); }, key.help);
    return;
  }
  CLI::Option *option = command.add_option_function<std::string>(flag, set, key.help);
  if (key.value == SpecKey::kChoice) {
    option->type_name(key.choices + (key.choices[0] == '|' ? 1 : 0));
  } else {
    option->type_name(key.value == SpecKey::kType ? "TYPE" : "N");
  }
}

// A family stands for its best level here.
widen_target runnable_target(const std::string &name, bool opens_gpu) {
  if (name.find(',') != std::string::npos) {
    throw std::invalid_argument("--target is '" + name + "', but this command takes one target");
  }
  const std::vector<widen_target> levels = parse_targets(name);
  widen_error needs{};
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    if ((is_gpu(*level) && !opens_gpu) || gpu::can_run(*level, &needs)) return *level;
  }
  throw std::invalid_argument("target " + name + " is unavailable: it needs " + needs.message +
                              "; `widen targets` lists those that run here");
}

}  // namespace

void add_spec_flags(CLI::App &command, Spec &spec, const std::vector<std::string> &only) {
  for (const SpecKey &key : spec_keys()) {
    const bool wanted = only.empty() || std::count(only.begin(), only.end(), key.name) > 0;
    if (!wanted || !key.belongs_to(spec.kind)) continue;
    add_spec_flag(command, key,
                  [&spec, &key](const std::string &value) { set_key(spec, key.name, value); });
  }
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
    add_spec_flag(command, key, [&spec, &key](const std::string &value) {
      // This refuses a value that would read as further keys.
      Spec trial;
      while (!key.belongs_to(trial.kind)) trial.kind = static_cast<Kind>(trial.kind + 1);
      set_key(trial, key.name, value);
      spec.flags.push_back(key.name + (value.empty() ? "" : "=" + value));
    });
  }
}

void add_context_options(CLI::App &command, widen_context &context, bool opens_gpu) {
  context.struct_size = sizeof(context);
  const auto set = [&context, opens_gpu](const std::string &name) {
    context.target = runnable_target(name, opens_gpu);
  };
  command
      .add_option_function<std::string>("--target", set,
                                        "A target that `widen targets` lists (default: host)")
      ->type_name("TARGET");
  add_threads_option(command, context.threads);
}

CLI::Option *add_tuning_option(CLI::App &command, std::string &path) {
  return command.add_option("--tuning", path, "Use what `widen tune` wrote to this file")
      ->check([](const std::string &name) { return name.empty() ? "the name is empty" : ""; })
      ->type_name("FILE");
}

void add_threads_option(CLI::App &command, int32_t &threads) {
  const auto set = [&threads](const std::string &text) {
    threads = static_cast<int32_t>(parse_integer("--threads", text, 1, kMaxThreads));
  };
  command
      .add_option_function<std::string>(
          "--threads", set, "Threads to use (default: WIDEN_NUM_THREADS, else those allowed)")
      ->type_name("N");
}

}  // namespace widen::cli
