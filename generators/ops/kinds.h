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
  Level (*plan)(const Spec &, const Machine &);
  std::vector<const char *> variant_names;
  uint32_t autoscheduled_variants = 0;  // a bit for each that an autoscheduler makes in their place

  Level (*plan_gpu)(const Spec &, widen_target) = nullptr;
  std::vector<const char *> gpu_variant_names = {};
  // Defines the kernel's work, and returns Program::tile.
  std::pair<int, int> (*schedule_gpu)(gpu::Kernel &, int variant, const Tuning &) = nullptr;

  // It has a pack function, and an entry point that folds a constant kernel.
  bool has_weights = false;
};

const KindInfo &kind_info(Kind kind);

// Each is defined beside its Generator.
KindInfo describe_gemm();
KindInfo describe_cast();
KindInfo describe_reduce();
KindInfo describe_rows();
KindInfo describe_attention();

}  // namespace widen
