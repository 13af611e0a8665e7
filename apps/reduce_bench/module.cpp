// What bench.py calls through ctypes: widen_reduce on a dense matrix, and the streaming read.
#include <cstring>

#include "apps/reduce_bench/streaming_read.h"
#include "runtime/include/widen.h"
#include "runtime/tables/reduce_spec.h"
#include "runtime/tables/targets.h"

namespace {

widen_context *context = nullptr;
widen_error error;

// Returns `last` + 1, which the runtime refuses, for an unknown name.
template <typename NameOf>
int32_t find(const char *name, int32_t last, const NameOf &name_of) {
  int32_t value = 1;
  while (value <= last && strcmp(name, name_of(value).c_str()) != 0) ++value;
  return value;
}

}  // namespace

// Those that return text return NULL, or else the cause of a failure.
extern "C" {

const char *bench_host() {
  return widen::target_info(widen::best_available_target()).name;
}

const char *bench_configure(const char *target, int32_t threads) {
  widen_context_destroy(context);
  context = nullptr;
  if (widen_context_create(threads, &context, &error) != WIDEN_OK) return error.message;
  context->target = find(target, widen::kTargetCount, [](widen_target each) {
    return widen::Text().add("%s", widen::target_info(each).name);
  });
  return nullptr;
}

int bench_read(const void *data, int64_t bytes) {
  return widen::streaming_read(*context, data, bytes);
}

// An axis of -1 means both. The output has the default type.
const char *bench_reduce(const char *op, const char *type, void *in, int64_t rows, int64_t columns,
                         int32_t axis, void *out) {
  widen::Spec spec;
  spec.kind = widen::kReduce;
  spec.op = find(op, WIDEN_REDUCE_CUMSUM, widen::reduce_op_name);
  spec.in = find(type, widen::kTypeCount - 1,
                 [](widen_type each) { return widen::Text().add("%s", widen::info(each).name); });
  if (complete(spec, &error) != WIDEN_OK) return error.message;
  const int64_t shape[] = {rows, columns};
  int64_t out_shape[2];
  widen::reduced_shape(spec.op, shape, 2, axis < 0 ? 3 : 1 << axis, true, out_shape);
  const widen_reduce_args args{sizeof(args),
                               context,
                               {in, spec.in, 2, shape, nullptr, WIDEN_DEVICE_CPU},
                               {out, spec.out, 2, out_shape, nullptr, WIDEN_DEVICE_CPU},
                               spec.op,
                               WIDEN_NO_TYPE,
                               &axis,
                               axis < 0 ? 0 : 1};
  return widen_reduce(&args, &error) == WIDEN_OK ? nullptr : error.message;
}

}  // extern "C"
