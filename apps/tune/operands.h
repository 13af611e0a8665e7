// The seeded operands of a job, which take every step that its spec permits.
#pragma once

#include <functional>
#include <memory>

#include "apps/tune/job.h"
#include "apps/verify/gpu_memory.h"

namespace widen::tune {

struct Operands {
  virtual ~Operands() = default;

  virtual const verify::Tensor &out() const = 0;
  // One call with `library`, with nothing left to prepare. Both arguments must outlive it, and the
  // context is the same each time.
  virtual std::function<widen_status(widen_error *)> bind(const Library &library,
                                                          const widen_context &context) = 0;
  // On a GPU, calls work on copies of the operands. These carry out() there and back.
  void send_out() const;
  void fetch_out() const;
  // Returns when the calls so far are done.
  void wait() const;
  // A few elements of out, as a problem of their own. It shares their memory.
  virtual std::unique_ptr<verify::Problem> sample(verify::Random &random) const = 0;

 protected:
  std::unique_ptr<verify::GpuMemory> gpu_;  // NULL on a CPU
  widen_tensor placed_out_{};
};

// Throws std::invalid_argument if the operands would not fit in this machine's memory.
void require_room(const Job &job);

std::unique_ptr<Operands> make_operands(const Job &job);

}  // namespace widen::tune
