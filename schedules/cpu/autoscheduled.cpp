#include "schedules/cpu/autoscheduled.h"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

void make_serial_and_guarded(Definition &definition) {
  for (Dim &loop : definition.schedule().dims()) {
    if (loop.for_type == ForType::Parallel) loop.for_type = ForType::Serial;
  }
  for (Split &split : definition.schedule().splits()) {
    if (split.split_type == Split::SplitVar) split.tail = TailStrategy::GuardWithIf;
  }
}

}  // namespace

AutoschedulerParams load_autoscheduler(const std::string &name) {
  std::string file = "libautoschedule_" + name + ".so";
  std::transform(file.begin(), file.end(), file.begin(), [](char c) { return std::tolower(c); });
  Dl_info halide{};
  dladdr(reinterpret_cast<void *>(&load_plugin), &halide);
  load_plugin(std::filesystem::path(halide.dli_fname).replace_filename(file));
  return {name, {{"parallelism", "1"}}};
}

void make_serial_and_guarded(const Pipeline &pipeline) {
  std::vector<Function> outputs;
  for (const Func &output : pipeline.outputs()) outputs.push_back(output.function());
  for (auto &[name, function] : build_environment(outputs)) {
    make_serial_and_guarded(function.definition());
    for (size_t update = 0; update < function.updates().size(); ++update) {
      make_serial_and_guarded(function.update(static_cast<int>(update)));
    }
  }
}

}  // namespace widen
