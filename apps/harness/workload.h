// Timing a problem. A refused call throws, as in require_ok.
#pragma once

#include <memory>
#include <string>

#include "apps/harness/gpu_memory.h"
#include "apps/harness/timer.h"

namespace widen::harness {

// A problem that is prepared once and called often. On a GPU its tensors stay on the device.
// The problem and the context must outlive it.
class Runner {
 public:
  Runner(const Problem &problem, const Library &library, const widen_context &context);

  // Any library will do that packs weights as the first did. It must outlive the timer.
  Timer timer(const Library &library) const;
  // One call, from what problem.out holds and into it.
  void run(const Library &library) const;
  // Its speed over cuBLAS's, timed in turns; or else 0.
  double ratio_to_cublas(const Library &library) const;

 private:
  const Problem &problem_;
  widen_target target_;
  std::unique_ptr<GpuMemory> gpu_;  // NULL on a CPU
  Call call_;
};

// As in ", 0.71 of cuBLAS", or empty for 0.
std::string share_text(double share, const char *whole);

// A problem on ordinary values, and the work in it.
struct Workload {
  std::shared_ptr<const Problem> problem;
  std::string shape;
  double amount;  // of one call
  const char *unit;
};

// Counts the bytes of `in`. `detail` follows its shape.
Workload reading(std::shared_ptr<const Problem> problem, const Tensor &in,
                 const std::string &detail = "");

}  // namespace widen::harness
