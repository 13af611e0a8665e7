#include "runtime/core/execution.h"

#include <algorithm>

#include "runtime/core/scratch.h"
#include "runtime/core/thread_count.h"
#include "runtime/core/view.h"
#include "runtime/system/float_mode.h"

namespace widen {
namespace {

// Each slot has a range of the tasks, so a repeated call finds their data in that core's caches.
// Once through it, a slot helps the others.
class TaskRanges {
 public:
  TaskRanges(int64_t tasks, int32_t slots)
      : tasks_(tasks), slots_(slots), run_(std::max<int64_t>(tasks / slots / 8, 1)) {
    for (int32_t slot = 0; slot < slots; ++slot) claimed_[slot].store(0, std::memory_order_relaxed);
  }

  template <typename Body>
  void take(int32_t slot, const Body &body) {
    if (slots_ == 1) {
      for (int64_t task = 0; task < tasks_; ++task) body(task);
      return;
    }
    for (int32_t step = 0; step < slots_; ++step) {
      const int32_t owner = (slot + step) % slots_;
      const int64_t end = first_of(owner + 1);
      // The first run is the owner's alone, and needs no claim.
      for (int64_t first = step == 0 ? first_of(owner) : claim(owner); first < end;
           first = claim(owner)) {
        for (int64_t task = first; task < std::min(first + run_, end); ++task) body(task);
      }
    }
  }

 private:
  int64_t first_of(int32_t slot) const {
    return tasks_ / slots_ * slot + std::min<int64_t>(tasks_ % slots_, slot);
  }

  // The first task of the owner's next run. It is past the range if none is left.
  int64_t claim(int32_t owner) {
    const int64_t next = first_of(owner) + (claimed_[owner].load() + 1) * run_;
    if (next >= first_of(owner + 1)) return next;
    return first_of(owner) + (claimed_[owner].fetch_add(1) + 1) * run_;
  }

  const int64_t tasks_;
  const int32_t slots_;
  const int64_t run_;  // claiming small tasks one by one would cost more than running them
  std::atomic<uint16_t> claimed_[kMaxThreads];
};

}  // namespace

char *Workspace::take(int64_t wanted) {
  char *taken = data;
  wanted = round_up(wanted, kScratchAlignment);
  data += wanted;
  bytes -= wanted;
  return taken;
}

widen_status Execution::prepare(const widen_context *context, widen_error *error) {
  if (context != nullptr) WIDEN_TRY(read_sized(context, context_, "widen_context", error));
  WIDEN_TRY(check_context(context_, error));
  if (context_.parallel_for == nullptr) context_.parallel_for = widen_shared_parallel_for;
  has_default_threads_ = context_.threads == 0;
  return has_default_threads_ ? default_thread_count(context_.threads, error) : WIDEN_OK;
}

int32_t Execution::threads_for(double work, double grain) const {
  const double wanted = work / grain;
  const bool may_have_more = has_default_threads_ && wanted >= threads() + 1;
  return static_cast<int32_t>(
      std::clamp<double>(wanted, 1, may_have_more ? revised_thread_count(wanted) : threads()));
}

widen_status Execution::run_tasks(int64_t tasks, int32_t threads, int64_t workspace_bytes,
                                  Call call, const void *body, widen_error *error) const {
  if (tasks == 0) return WIDEN_OK;
  threads = static_cast<int32_t>(std::min<int64_t>(threads, tasks));
  workspace_bytes = round_up(workspace_bytes, kScratchAlignment);
  // No other frame of a call holds scratch, which bounds the stack that it needs.
  alignas(kScratchAlignment) char on_stack[16 * 1024];
  Scratch scratch(context_);
  const bool is_small = workspace_bytes * threads <= static_cast<int64_t>(sizeof(on_stack));
  char *memory = is_small ? on_stack : scratch_;
  if (memory == nullptr) {
    WIDEN_TRY(scratch.reserve(workspace_bytes * threads, error));
    memory = scratch.data();
  }

  TaskRanges ranges(tasks, threads);
  std::atomic<bool> sound{true};
  auto work = [&](int32_t slot) {
    const ContractFloatMode mode;
    const Workspace workspace{memory + slot * workspace_bytes, workspace_bytes};
    ranges.take(slot, [&](int64_t task) {
      if (!call(body, task, workspace)) sound = false;
    });
  };
  if (threads == 1) {
    work(0);
  } else {
    const auto task = [](void *closure, int32_t slot) {
      (*static_cast<decltype(work) *>(closure))(slot);
    };
    context_.parallel_for(context_.parallel_user, threads, task, &work);
  }
  if (sound) return WIDEN_OK;
  return fail(error, WIDEN_INTERNAL_ERROR,
              "a kernel needed more scratch than was planned; please report this call");
}

}  // namespace widen
