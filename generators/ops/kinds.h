// The table that leads from a kind of kernel to its schedules. Its Generator is registered under
// the kind's name.
#pragma once

#include "runtime/tables/kernel.h"
#include "schedules/cpu/machine.h"

namespace widen {

struct KindSchedules {
  // The geometry and the variants. Machines for which these and the vector width are equal share
  // their code.
  Level (*plan)(const Spec &, const Machine &);
  const char *const *variant_names;
};

const KindSchedules &schedules_of(Kind kind);

}  // namespace widen
