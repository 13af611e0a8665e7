#pragma once

#include "schedules/gpu/kernel.h"

namespace widen::gpu {

// Stores `result(element, x, y, exists)` in kResults, for each of kElements. A thread has a few
// loads in flight before its first store.
template <typename Result>
std::pair<int, int> schedule_elementwise(Kernel &kernel, const Result &result) {
  constexpr int kItems = 4;
  const Halide::Expr number = kernel.item * kThreads + kernel.thread;
  const Halide::Expr x = kernel.unit(number, 0);
  const Halide::Expr y = kernel.unit(number, 1);
  const Halide::Expr exists = kernel.has_unit(number);
  Halide::Func loaded("loaded");
  loaded(kernel.thread, kernel.item) =
      Kernel::load(kElements, storage_type(kernel.spec.in), kernel.offset(kElements, x, y), exists);
  const Halide::Expr value = result(loaded(kernel.thread, kernel.item), x, y, exists);
  kernel.define_work(Kernel::store(kResults, kernel.offset(kResults, x, y), value, exists), kItems);
  kernel.work.unroll(kernel.item);
  loaded.compute_at(kernel.thread_level()).unroll(kernel.item);
  return {kItems * kThreads, 0};
}

}  // namespace widen::gpu
