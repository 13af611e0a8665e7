// Checks and times candidates for one job, in this process.
#pragma once

#include <optional>

#include "apps/harness/workload.h"
#include "apps/tune/record.h"
#include "apps/tune/space.h"

namespace widen::tune {

using harness::now;

// Throws std::invalid_argument if the operands would not fit in this machine's memory.
void require_room(const Job &job);

// When to stop timing: whichever comes first, after at least one round.
struct Effort {
  int rounds;
  double until;
  double hopeless;  // a speedup that is not worth a third round
};

// Everything here throws std::invalid_argument if the runtime refuses the job, and
// std::runtime_error if a kernel cannot be compiled or run.
class Testbed {
 public:
  // Runs the default kernel, and holds a seeded sample of its result against the reference.
  explicit Testbed(const Job &job);

  // Says how the candidate's result differs from the default's. Empty if it counts.
  std::string check(const Schedule &tuning);

  // In turns with the default.
  Measurement time(const Schedule &tuning, const Effort &effort);

 private:
  void check_default();

  Job job_;
  widen_context context_;
  Operands operands_;
  std::optional<harness::Runner> runner_;
  harness::Tensor expected_;
  double tolerance_ = 0;  // for a kernel that may add in another order
};

}  // namespace widen::tune
