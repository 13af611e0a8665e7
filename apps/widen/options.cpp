#include "apps/widen/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "apps/widen/numbers.h"
#include "generators/spec_parser.h"
#include "runtime/thread_pool.h"

namespace widen::cli {
namespace {

void add_spec_flag(CLI::App &command, Spec &spec, const SpecKey &key) {
  const std::string flag = std::string("--") + key.name;
  const auto set = [&spec, &key](const std::string &value) { set_key(spec, key.name, value); };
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
widen_target runnable_target(const std::string &name) {
  if (name.find(',') != std::string::npos) {
    throw std::invalid_argument("--target is '" + name + "', but this command takes one target");
  }
  const std::vector<widen_target> levels = parse_targets(name);
  const auto best = std::find_if(levels.rbegin(), levels.rend(), is_available);
  if (best != levels.rend()) return *best;
  throw std::invalid_argument("target " + name + " is unavailable: it needs " +
                              target_info(levels.front()).needs +
                              "; `widen targets` lists those that run here");
}

}  // namespace

void add_spec_flags(CLI::App &command, Spec &spec, const std::vector<std::string> &only) {
  for (const SpecKey &key : spec_keys()) {
    const bool wanted = only.empty() || std::count(only.begin(), only.end(), key.name) > 0;
    if (wanted && key.belongs_to(spec.kind)) add_spec_flag(command, spec, key);
  }
}

void add_context_options(CLI::App &command, widen_context &context) {
  context.struct_size = sizeof(context);
  const auto set = [&context](const std::string &name) { context.target = runnable_target(name); };
  command
      .add_option_function<std::string>("--target", set,
                                        "A target that `widen targets` lists (default: host)")
      ->type_name("TARGET");
  add_threads_option(command, context.threads);
}

void add_threads_option(CLI::App &command, int32_t &threads) {
  const auto set = [&threads](const std::string &text) {
    threads = static_cast<int32_t>(parse_integer("--threads", text, 1, kMaxThreads));
  };
  command
      .add_option_function<std::string>(
          "--threads", set, "Threads to use (default: WIDEN_NUM_THREADS, else all usable cores)")
      ->type_name("N");
}

}  // namespace widen::cli
