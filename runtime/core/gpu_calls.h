// The GPU side of the entry points. Only the kernel tables of GPU libraries refer to it, so other
// libraries do not contain it.
#pragma once

#include "runtime/core/attention_call.h"
#include "runtime/core/cast_call.h"
#include "runtime/core/gemm_call.h"
#include "runtime/core/gpu_driver.h"
#include "runtime/core/reduce_call.h"
#include "runtime/core/row_call.h"
#include "runtime/core/selection.h"

namespace widen::gpu {

// A GPU's API.
struct Backend {
  const Driver &(*driver)();
  Text (*device_name)(const Queue &open);
  // Refuses device memory that the queue's kernels cannot reach. NULL if a launch does that.
  widen_status (*check_memory)(const Queue &open, const void *memory, widen_error *);
  // Refuses a call that must wait for the queue, if that cannot be done now. NULL if it always can.
  widen_status (*check_waiting)(const Queue &open, widen_error *);
};

extern const Backend cuda_backend, vulkan_backend;

struct Calls {
  const Backend &backend;

  // Each takes a checked call that has some output.
  widen_status (*gemm)(const GemmCall &, const Selection &, const widen_context &, widen_error *);
  widen_status (*reduce)(const ReduceCall &, const Selection &, const widen_context &,
                         widen_error *);
  widen_status (*cast)(const CastCall &, const Selection &, const widen_context &, widen_error *);
  widen_status (*rows)(const RowCall &, const Selection &, const widen_context &, widen_error *);
  widen_status (*attention)(const AttentionCall &, const Selection &, const widen_context &,
                            widen_error *);

  const Driver &driver() const { return backend.driver(); }

  // Whether the context's device can be used; if not, why.
  widen_status probe(widen_error *error, Text *name = nullptr,
                     const widen_context &context = {}) const {
    Queue queue{context.gpu, context.stream, nullptr, 0};
    WIDEN_TRY(driver().open(queue, error));
    if (name != nullptr) *name = backend.device_name(queue);
    driver().close(queue);
    return WIDEN_OK;
  }
};

extern const Calls cuda, vulkan;

// is_available(), for any target. This loads a GPU's driver. `reason` says what is missing.
inline bool can_run(widen_target target, widen_error *reason = nullptr) {
  if (is_gpu(target)) return calls_of(target)->probe(reason) == WIDEN_OK;
  fail(reason, WIDEN_TARGET_UNAVAILABLE, "%s", target_info(target).needs);
  return is_available(target);
}

}  // namespace widen::gpu
