#include "runtime/execution.h"

#include <algorithm>
#include <atomic>

#include "runtime/float_mode.h"
#include "runtime/scratch.h"
#include "runtime/targets.h"
#include "runtime/thread_count.h"
#include "runtime/thread_pool.h"
#include "runtime/view.h"

namespace widen {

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
  return context_.threads == 0 ? default_thread_count(context_.threads, error) : WIDEN_OK;
}

int32_t Execution::threads_for(double work, double grain) const {
  return static_cast<int32_t>(std::clamp<double>(work / grain, 1, threads()));
}

widen_status Execution::run_tasks(int64_t tasks, int32_t threads, int64_t workspace_bytes,
                                  Call call, const void *body, widen_error *error) const {
  if (tasks == 0) return WIDEN_OK;
  threads = static_cast<int32_t>(std::min<int64_t>(threads, tasks));
  workspace_bytes = round_up(workspace_bytes, kScratchAlignment);
  Scratch scratch(context_);
  WIDEN_TRY(scratch.reserve(workspace_bytes * threads, error));

  // Claiming small tasks one by one would cost more than running them.
  const int64_t run = threads == 1 ? tasks : std::max<int64_t>(tasks / (8 * threads), 1);
  std::atomic<int64_t> next_task{threads * run};
  std::atomic<bool> sound{true};
  auto work = [&](int32_t slot) {
    const ContractFloatMode mode;
    const Workspace workspace{scratch.data() + slot * workspace_bytes, workspace_bytes};
    for (int64_t first = slot * run; first < tasks;
         first = threads == 1 ? tasks : next_task.fetch_add(run)) {
      for (int64_t task = first; task < std::min(first + run, tasks); ++task) {
        if (!call(body, task, workspace)) sound = false;
      }
    }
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
