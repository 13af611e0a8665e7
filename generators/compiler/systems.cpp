#include "generators/compiler/systems.h"

#include <cstring>
#include <stdexcept>

namespace widen {

constexpr TargetSet kVulkanBit = target_bit(WIDEN_TARGET_VULKAN);
constexpr TargetSet kBothGpus = target_bit(WIDEN_TARGET_CUDA) | kVulkanBit;

// On ARM, Halide's own "android" is plain Linux to LLVM, which then uses x18. Fuchsia has the same
// objects and calling rules, and reserves it.
const std::vector<TargetSystem> kSystems = {
    {"linux", kHostFamily, "linux", "linux", kBothGpus, "posix|linux", "defined(__linux__)", "",
     "pthread dl m"},
    {"android", "arm", "android", "fuchsia", kVulkanBit, "posix|linux", "defined(__ANDROID__)", "",
     "dl m"},
    {"macos", "arm", "osx", "osx", 0, "posix|apple",
     "defined(__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__)", "_", ""},
    {"ios", "arm", nullptr, "ios", 0, "posix|apple",
     "defined(__ENVIRONMENT_IPHONE_OS_VERSION_MIN_REQUIRED__) && "
     "!defined(__APPLE_EMBEDDED_SIMULATOR__)",
     "_", ""},
    {"windows", "x86", "windows", "windows", kBothGpus, "windows", "defined(__MINGW64__)", "", ""}};

const TargetSystem &parse_system(const std::string &name) {
  std::string names;
  for (const TargetSystem &system : kSystems) {
    if (name == system.name) return system;
    names += std::string(names.empty() ? "" : ", ") + system.name;
  }
  throw std::invalid_argument("unknown system '" + name + "'; use one of " + names);
}

void require_targets(const TargetSystem &system, const std::vector<widen_target> &targets) {
  for (const widen_target target : targets) {
    const TargetInfo &row = target_info(target);
    const bool is_served = is_gpu(target) ? (system.gpus & target_bit(target)) != 0
                           : target == WIDEN_TARGET_REFERENCE
                               ? true
                               : system.halide_name(row.family) != nullptr;
    if (is_served) continue;
    throw std::invalid_argument(std::string("target ") + row.name + " is not offered for " +
                                system.name + "; use --target " + system.usual_family);
  }
}

}  // namespace widen
