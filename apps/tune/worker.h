// A Testbed in a process of its own, so that a candidate may crash or hang, and so that nothing
// outlasts a deadline. Times are those of now().
#pragma once

#include <sys/types.h>

#include "apps/tune/testbed.h"
#include "apps/tune/tuner.h"
#include "generators/compiler/process.h"

namespace widen::tune {

// The model of the target's default device. Throws std::invalid_argument if that cannot be used.
// A driver does not survive a fork, and workers are forked, so a child process asks it.
std::string gpu_name(widen_target target);

class Worker {
 public:
  explicit Worker(const Job &job) : job_(job) {}
  Worker(const Worker &) = delete;
  Worker &operator=(const Worker &) = delete;
  ~Worker() { stop(); }

  // Starts the process unless it is running, and returns false if the deadline comes first.
  // Throws what Testbed's constructor would.
  bool start(double deadline);
  // Of the last start, which compiles the default, and of one call of the default.
  double start_seconds() const { return start_seconds_; }
  double call_seconds() const { return call_seconds_; }

  // Checks and times a candidate. If that ends the process, start the worker again.
  Trial run(const Candidate &candidate, const Effort &effort, double deadline);
  bool is_running() const { return process_ != 0; }

 private:
  struct Reply;

  void serve(int socket) const;
  Reply receive(double deadline);
  int stop();  // returns the status of waitpid

  Job job_;
  TemporaryFolder folder_;  // the process's TMPDIR, since a killed one cannot tidy up
  pid_t process_ = 0;
  int socket_ = -1;
  double start_seconds_ = 0, call_seconds_ = 0;
};

}  // namespace widen::tune
