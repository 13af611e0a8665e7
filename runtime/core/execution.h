// A checked context, and the one way in which the runtime spreads work over threads.
#pragma once

#include <cstdint>

#include "runtime/core/thread_count.h"
#include "runtime/core/thread_pool.h"
#include "runtime/tables/status.h"
#include "runtime/tables/targets.h"

namespace widen {

// One thread's share of a call's scratch, aligned to kScratchAlignment.
struct Workspace {
  char *data;
  int64_t bytes;

  // Splits off the first bytes, keeping the alignment.
  char *take(int64_t wanted);
};

inline widen_status check_context(const widen_context &context, widen_error *error) {
  if (context.target != WIDEN_TARGET_HOST && !is_target(context.target)) {
    return WIDEN_INVALID(error, "context.target is %d, which is no widen_target", context.target);
  }
  if (context.threads < 0 || context.threads > kMaxThreads) {
    return WIDEN_INVALID(error, "threads is %d; it must be from 1 to %d, or 0 for the default",
                         context.threads, kMaxThreads);
  }
  if (context.gpu < 0) return WIDEN_INVALID(error, "context.gpu is %d, below 0", context.gpu);
  if ((context.allocate == nullptr) != (context.release == nullptr)) {
    return WIDEN_INVALID(error, "set both context.allocate and context.release, or neither");
  }
  return WIDEN_OK;
}

class Execution {
 public:
  // Accepts NULL.
  widen_status prepare(const widen_context *context, widen_error *error);

  const widen_context &context() const { return context_; }
  int32_t threads() const { return context_.threads; }
  // The threads worth waking for `work`, if each should get at least `grain` of it.
  int32_t threads_for(double work, double grain) const;

  // The same, but run() takes all workspaces from `memory`, and so cannot run out of it.
  Execution with_scratch(char *memory) const {
    Execution reserved = *this;
    reserved.scratch_ = memory;
    return reserved;
  }

  // Runs `bool body(int64_t task, Workspace)` for each task below `tasks`, on up to `threads`
  // threads, in the contract's float mode. All scratch is reserved before any task starts.
  // `body` returns false if its workspace was too small, which is a fault in Widen.
  template <typename Body>
  widen_status run(int64_t tasks, int32_t threads, int64_t workspace_bytes, const Body &body,
                   widen_error *error) const {
    const auto call = [](const void *closure, int64_t task, Workspace workspace) -> bool {
      return (*static_cast<const Body *>(closure))(task, workspace);
    };
    return run_tasks(tasks, threads, workspace_bytes, call, &body, error);
  }

 private:
  using Call = bool (*)(const void *, int64_t, Workspace);
  widen_status run_tasks(int64_t tasks, int32_t threads, int64_t workspace_bytes, Call call,
                         const void *body, widen_error *error) const;

  widen_context context_{};
  bool has_default_threads_ = false;
  char *scratch_ = nullptr;
};

}  // namespace widen
