// Contexts that own a pool. Every Widen library brings both functions.
#include <cmath>
#include <new>

#include "runtime/core/execution.h"

namespace {

struct OwningContext {
  widen_context context;
  widen::ThreadPool pool;
};

void run_on_pool(void *pool, int32_t count, widen_task task, void *closure) {
  static_cast<widen::ThreadPool *>(pool)->run(count, task, closure);
}

}  // namespace

WIDEN_SHARED widen_status widen_context_create(int32_t threads, widen_context **context,
                                               widen_error *error) {
  if (context == nullptr) return WIDEN_INVALID(error, "the context pointer is NULL");
  widen_context wanted{};
  wanted.struct_size = sizeof(wanted);
  wanted.threads = threads;
  widen::Execution execution;
  WIDEN_TRY(execution.prepare(&wanted, error));
  void *memory = widen::os::allocate(alignof(OwningContext), sizeof(OwningContext));
  if (memory == nullptr) return widen::fail(error, WIDEN_OUT_OF_MEMORY, "no memory for a context");
  auto *owner = new (memory) OwningContext{wanted, {}};
  owner->context.threads = execution.threads_for(INFINITY, 1);
  owner->context.parallel_for = run_on_pool;
  owner->context.parallel_user = &owner->pool;
  *context = &owner->context;
  return WIDEN_OK;
}

WIDEN_SHARED void widen_context_destroy(widen_context *context) {
  if (context == nullptr) return;
  reinterpret_cast<OwningContext *>(context)->pool.stop();
  widen::os::release(context);
}
