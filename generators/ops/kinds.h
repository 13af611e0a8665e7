// What the compiler knows of each operation. Its Generator is registered under its name.
#pragma once

#include <vector>

#include "runtime/tables/kernel.h"
#include "schedules/cpu/machine.h"

namespace widen {

namespace gpu {
class Kernel;
}

struct KindInfo {
  // The geometry and the variants. Machines for which these and the vector width are equal share
  // their code.
  TargetCode (*plan)(const Spec &, const Machine &);
  std::vector<const char *> variant_names;
  uint32_t plain_variants = 0;  // a bit for each that is the algorithm alone, which no plan has
  // The keys that a variant's code depends on, so that kernels which agree in those can share it.
  Spec (*part_read_by)(const Spec &, int variant) = nullptr;

  TargetCode (*plan_gpu)(const Spec &, widen_target) = nullptr;
  std::vector<const char *> gpu_variant_names = {};
  // Defines the kernel's work, and returns Program::tile.
  std::pair<int, int> (*schedule_gpu)(gpu::Kernel &, int variant, const Tuning &) = nullptr;

  // It has a pack function, and an entry point that folds a constant kernel.
  bool has_weights = false;
};

const KindInfo &kind_info(Kind kind);

// Each is defined beside its Generator.
#define WIDEN_DECLARE(kind, name) KindInfo describe_##name();
WIDEN_OPERATIONS(WIDEN_DECLARE)
#undef WIDEN_DECLARE

}  // namespace widen
