#include "apps/ggml/threads.h"

#include <thread>

namespace widen::ggml {
namespace {

// Waits are short, and ggml's barriers spin too. Yielding helps where threads outnumber cores.
template <typename Condition>
void spin_until(const Condition &holds) {
  for (int spins = 1; !holds(); ++spins) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    if (spins % 4096 == 0) std::this_thread::yield();
  }
}

}  // namespace

widen_context Team::lead(int threads) {
  widen_context context{};
  context.struct_size = sizeof(context);
  context.threads = threads_ = threads;
  context.parallel_for = parallel_for;
  context.parallel_user = this;
  return context;
}

void Team::take_share(int thread) const {
  for (int32_t index = thread; index < count_; index += threads_) task_(closure_, index);
}

void Team::parallel_for(void *user, int32_t count, widen_task task, void *closure) {
  Team &team = *static_cast<Team *>(user);
  team.count_ = count;
  team.task_ = task;
  team.closure_ = closure;
  const int shares = ++team.posted_ * (team.threads_ - 1);
  team.take_share(0);
  spin_until([&] { return team.finished_.load(std::memory_order_acquire) == shares; });
}

void Team::help(int thread) {
  for (int done = 0;; ++done) {
    spin_until([&] { return posted_.load(std::memory_order_acquire) != done; });
    if (posted_ == kDismissed) return;
    take_share(thread);
    ++finished_;
  }
}

}  // namespace widen::ggml
