#include "generators/kernel_objects.h"

#include <cstring>
#include <set>
#include <sstream>

#include "generators/toolchain.h"

namespace widen {
namespace {

// The members of a struct that holds only int32_t, as an initializer.
template <typename Struct>
std::string initializer(const Struct &value, const std::string &first_type) {
  int32_t members[sizeof(Struct) / sizeof(int32_t)];
  memcpy(members, &value, sizeof(members));
  std::string text = "{" + first_type;
  for (const int32_t member : members) text += "(" + std::to_string(member) + "), ";
  return text + "}";
}

}  // namespace

std::vector<PipelineId> pipelines_of(const std::vector<Spec> &specs,
                                     const std::vector<widen_target> &targets) {
  std::vector<PipelineId> ids;
  std::set<std::string> seen;
  for (const Spec &spec : specs) {
    for (const widen_target target : targets) {
      if (target == WIDEN_TARGET_REFERENCE) continue;
      const LevelPlan plan = plan_level(spec, target);
      for (int variant = 0; variant < kMaxVariants; ++variant) {
        const PipelineId id{spec, plan.compiled_as, variant};
        if (plan.level.has(variant) && seen.insert(pipeline_symbol(id)).second) ids.push_back(id);
      }
    }
  }
  return ids;
}

std::string kernel_table_source(const std::vector<Spec> &specs,
                                const std::vector<widen_target> &targets) {
  std::ostringstream source;
  source << "#include \"runtime/entry_points.h\"\n\n";
  for (const PipelineId &id : pipelines_of(specs, targets)) {
    source << R"(extern "C" __attribute__((visibility("hidden"))) int )" << pipeline_symbol(id)
           << "_argv(void **);\n";
  }
  std::ostringstream kernels;
  for (size_t index = 0; index < specs.size(); ++index) {
    const Spec &spec = specs[index];
    const std::string levels = "levels" + std::to_string(index);
    int count = 0;
    for (const widen_target target : targets) {
      if (target == WIDEN_TARGET_REFERENCE) continue;
      const LevelPlan plan = plan_level(spec, target);
      if (count++ == 0) source << "static const widen::Level " << levels << "[] = {\n";
      source << "  {" << target << ", " << initializer(plan.level.geometry, "") << ", "
             << plan.level.variants << "U, {";
      for (int variant = 0; plan.level.variants >> variant != 0; ++variant) {
        source << (plan.level.has(variant)
                       ? pipeline_symbol({spec, plan.compiled_as, variant}) + "_argv, "
                       : "nullptr, ");
      }
      source << "}},\n";
    }
    if (count > 0) source << "};\n";
    kernels << "  {" << initializer(spec, "widen::Kind") << ", " << (count > 0 ? levels : "nullptr")
            << ", " << count << "},\n";
  }
  source << "static const widen::Kernel kernels[] = {\n" << kernels.str() << "};\n";
  return source.str();
}

void seal_objects(const std::string &family, const std::vector<std::string> &inputs,
                  const std::vector<std::string> &exported, const std::filesystem::path &output) {
  // A section group that stayed one could be dropped in favour of another library's, whose
  // symbols are local.
  std::vector<std::string> link = {
      "-r", "--force-group-allocation", "--gc-sections", "-z", "noexecstack", "-o", output};
  std::vector<std::string> localize = {output};
  for (const std::string &symbol : exported) {
    link.push_back("--undefined=" + symbol);
    localize.push_back("--keep-global-symbol=" + symbol);
  }
  link.insert(link.end(), inputs.begin(), inputs.end());
  run_family_tool(family, "ld", link);
  // GCC makes inline variables "unique", and objcopy localizes them only once they are weak.
  run_family_tool(family, "objcopy", {"--wildcard", "--weaken-symbol=_Z*E", output});
  run_family_tool(family, "objcopy", localize);
}

}  // namespace widen
