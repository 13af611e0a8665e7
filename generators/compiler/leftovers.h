// The temporary folders and running tools that must not outlast a program that is stopped.
#pragma once

#include <sys/types.h>

#include <csignal>

namespace widen {

// From now on SIGHUP, SIGINT, SIGTERM and exit() first clear away every Leftover. For programs: a
// library leaves signals to its host.
void clear_leftovers_when_stopped();

// For a forked child, which must end without destroying its parent's objects.
void disown_leftovers();

// While this lives, such a signal waits. Do not allocate meanwhile: the thread that the signal
// finds may hold the allocator's lock.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted &) = delete;
  Uninterrupted &operator=(const Uninterrupted &) = delete;
  ~Uninterrupted();

  const sigset_t &usual_mask() const { return usual_mask_; }

 private:
  sigset_t usual_mask_{};
};

// Listed for as long as it lives. Make the thing and set its field under one Uninterrupted.
struct Leftover {
  Leftover();
  Leftover(const Leftover &) = delete;
  Leftover &operator=(const Leftover &) = delete;
  ~Leftover();

  const char *folder = nullptr;
  pid_t process_group = 0;
  Leftover *next = nullptr;
};

}  // namespace widen
