#include "generators/compiler/kernel_objects.h"

#include <cstring>
#include <set>
#include <sstream>
#include <stdexcept>

#include "generators/compiler/toolchain.h"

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

std::string code_initializer(const Spec &spec, widen_target target, const Schedule &tuning) {
  const TargetCode plan = plan_code(spec, target, tuning);
  std::ostringstream source;
  source << "{" << target << ", " << initializer(plan.geometry, "") << ", " << plan.variants
         << "U, {";
  for (int variant = 0; plan.variants >> variant != 0; ++variant) {
    source << (plan.has(variant)
                   ? pipeline_symbol(pipeline_of(spec, target, variant, tuning)) + "_argv, "
                   : "nullptr, ");
  }
  source << "}";
  if (is_gpu(target)) source << ", &widen::gpu::" << target_info(target).name;
  return source.str() + "}";
}

// Defines an array, and returns its address and length as two initializers.
std::string define_array(std::ostream &source, const std::string &type, const std::string &name,
                         const std::vector<std::string> &elements) {
  if (elements.empty()) return "nullptr, 0";
  source << "static const widen::" << type << " " << name << "[] = {\n";
  for (const std::string &element : elements) source << "  " << element << ",\n";
  source << "};\n";
  return name + ", " + std::to_string(elements.size());
}

// Defines the kernel `name`, and returns the initializer of its TunedKernel.
std::string define_tuned(std::ostream &source, const std::string &name, const TunedSpec &tuned) {
  const std::string code = define_array(source, "TargetCode", name + "_code",
                                        {code_initializer(tuned.spec, tuned.target, tuned.tuning)});
  define_array(source, "Kernel", name,
               {"{" + initializer(tuned.spec, "widen::Kind") + ", " + code + "}"});
  std::string shapes;
  for (const CallShape &shape : {tuned.shapes.usual, tuned.shapes.least, tuned.shapes.most}) {
    shapes += "{{";
    for (const int64_t extent : shape.extents) shapes += std::to_string(extent) + ", ";
    shapes += "}}, ";
  }
  return "{" + name + ", {" + shapes + "}, " + std::to_string(tuned.threads) + ", " +
         initializer<Tuning>(tuned.tuning, "") + "}";
}

}  // namespace

std::vector<PipelineId> pipelines_of(const std::vector<Spec> &specs,
                                     const std::vector<widen_target> &targets,
                                     const std::vector<TunedSpec> &tuned) {
  std::vector<PipelineId> ids;
  std::set<std::string> seen;
  const auto add = [&](const Spec &spec, widen_target target, const Schedule &tuning) {
    if (target == WIDEN_TARGET_REFERENCE) return;
    const TargetCode plan = plan_code(spec, target, tuning);
    for (int variant = 0; variant < kMaxVariants; ++variant) {
      if (!plan.has(variant)) continue;
      const PipelineId id = pipeline_of(spec, target, variant, tuning);
      if (seen.insert(pipeline_symbol(id)).second) ids.push_back(id);
    }
  };
  for (const Spec &spec : specs) {
    for (const widen_target target : targets) add(spec, target, {});
  }
  for (const TunedSpec &each : tuned) add(each.spec, each.target, each.tuning);
  return ids;
}

std::string kernel_table_source(const std::vector<Spec> &specs,
                                const std::vector<widen_target> &targets,
                                const std::vector<TunedSpec> &tuned, const Destination &to) {
  std::ostringstream source;
  source << "#include \"runtime/ops/entry_points.h\"\n#include \"runtime/ops/gemm/bare.h\"\n\n";
  if (is_gpu(targets.back())) source << "#include \"runtime/core/gpu_calls.h\"\n\n";
  for (const PipelineId &id : pipelines_of(specs, targets, tuned)) {
    const std::string symbol = pipeline_symbol(id);
    source << "WIDEN_HIDDEN int " << symbol << "_argv(void **) __asm__(\""
           << to.system->symbol_prefix << symbol << to.suffix << "_argv\");\n";
  }
  std::vector<std::string> kernels;
  for (size_t index = 0; index < specs.size(); ++index) {
    std::vector<std::string> codes;
    for (const widen_target target : targets) {
      if (target == WIDEN_TARGET_REFERENCE) continue;
      codes.push_back(code_initializer(specs[index], target, {}));
    }
    std::vector<std::string> replacements;
    for (size_t at = 0; at < tuned.size(); ++at) {
      if (tuned[at].replaces != index) continue;
      replacements.push_back(define_tuned(source, "tuned" + std::to_string(at), tuned[at]));
    }
    const std::string number = std::to_string(index);
    std::string kernel = "{" + initializer(specs[index], "widen::Kind") + ", ";
    kernel += define_array(source, "TargetCode", "codes" + number, codes) + ", nullptr, ";
    kernel += define_array(source, "TunedKernel", "replacements" + number, replacements) + "}";
    kernels.push_back(kernel);
  }
  define_array(source, "Kernel", "kernels", kernels);
  return source.str();
}

std::string family_of(const std::vector<widen_target> &targets, const char *usual) {
  std::string family;
  for (const widen_target target : targets) {
    if (target == WIDEN_TARGET_REFERENCE || is_gpu(target)) continue;
    const std::string own = target_info(target).family;
    if (!family.empty() && family != own) {
      throw std::invalid_argument(
          Text()
              .add("one library cannot hold both %s and %s code; generate one for each",
                   family.c_str(), own.c_str())
              .c_str());
    }
    family = own;
  }
  return family.empty() ? usual : family;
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
  // GCC makes inline and local static variables "unique", and objcopy localizes them only once they
  // are weak.
  run_family_tool(family, "objcopy", {"--wildcard", "--weaken-symbol=_Z*", output});
  run_family_tool(family, "objcopy", localize);
}

}  // namespace widen
