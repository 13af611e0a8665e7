// Widen's parallel_for, served by the threads that ggml gives to a node.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <numeric>
#include <vector>

#include "ggml_kernels.h"

namespace widen::ggml {

// Thread 0 leads, and the others help until it dismisses them. It serves one node, once.
class Team {
 public:
  widen_context lead(int threads);
  void help(int thread);
  void dismiss() { posted_.store(kDismissed, std::memory_order_release); }

 private:
  static constexpr int kDismissed = -1;
  static void parallel_for(void *user, int32_t count, widen_task task, void *closure);
  void take_share(int thread) const;

  alignas(64) std::atomic<int> posted_{0};  // jobs
  std::atomic<int> finished_{0};            // the helpers' shares of them
  int threads_ = 1;
  int32_t count_ = 0;
  widen_task task_ = nullptr;
  void *closure_ = nullptr;
};

// Runs body(index, context) for each index below `count`, with a context of one thread.
template <typename Body>
void share(const widen_context &context, int64_t count, const Body &body) {
  widen_context alone = context;
  alone.threads = 1;
  if (context.threads == 1 || count <= 1) {
    for (int64_t index = 0; index < count; ++index) body(index, alone);
    return;
  }
  std::atomic<int64_t> next{0};
  std::atomic<bool> has_failed{false};
  std::exception_ptr failure;
  auto work = [&] {
    try {
      for (int64_t index = next++; index < count; index = next++) body(index, alone);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto task = [](void *closure, int32_t) { (*static_cast<decltype(work) *>(closure))(); };
  context.parallel_for(context.parallel_user, context.threads, task, &work);
  if (failure) std::rethrow_exception(failure);
}

// Runs body(first, end, context) on runs of rows that are worth a thread's while.
template <typename Body>
void share_rows(const widen_context &context, int64_t rows, int64_t length, const Body &body) {
  const int64_t run = 16384 / length + 1;
  share(context, (rows + run - 1) / run, [&](int64_t index, const widen_context &alone) {
    body(index * run, std::min(index * run + run, rows), alone);
  });
}

// Runs body(index, context) for jobs of these costs: side by side if that keeps every thread busy,
// and else one after another, each on all threads.
template <typename Body>
void spread(const widen_context &context, const std::vector<int64_t> &costs, const Body &body) {
  if (costs.empty()) return;
  const auto count = static_cast<int64_t>(costs.size());
  const int64_t total = std::accumulate(costs.begin(), costs.end(), int64_t{0});
  const int64_t most = *std::max_element(costs.begin(), costs.end());
  const bool is_even = count % context.threads == 0 && most * count == total;
  if (is_even || 4 * most * context.threads <= total) return share(context, count, body);
  for (int64_t index = 0; index < count; ++index) body(index, context);
}

}  // namespace widen::ggml
