// Builds the arguments of Widen's C functions, so that Python knows none of their layouts.
// A spec gives the types. Functions that return text return NULL, or else the cause of a failure.
#include <cstring>
#include <deque>
#include <exception>

#include "apps/bench/streaming_read.h"
#include "generators/ops/spec_parser.h"
#include "runtime/include/widen.h"

namespace {

widen_context *context = nullptr;
widen_error error;

// `layout` is NULL, or the address, the rank, the shape and the strides, and must outlive this.
widen_tensor tensor(widen_type type, const int64_t *layout) {
  if (layout == nullptr) return {};
  const auto rank = static_cast<int32_t>(layout[1]);
  void *data = nullptr;
  memcpy(&data, layout, sizeof(data));
  return {data, type, rank, layout + 2, layout + 2 + rank, WIDEN_DEVICE_CPU};
}

// They last until the process ends, but serve only until the next bench_configure.
template <typename Args>
Args &new_args() {
  static std::deque<Args> all;
  Args &args = all.emplace_back();
  args.struct_size = sizeof(Args);
  args.context = context;
  return args;
}

}  // namespace

extern "C" {

const char *bench_host() {
  return widen::target_info(widen::best_available_target()).name;
}

// Without a target, calls take the best that their library has.
const char *bench_configure(const char *target, int32_t threads) try {
  widen_context_destroy(context);
  context = nullptr;
  if (widen_context_create(threads, &context, &error) != WIDEN_OK) return error.message;
  if (target != nullptr) context->target = widen::parse_targets(target).back();
  return nullptr;
} catch (const std::exception &refusal) {
  widen::fail(&error, WIDEN_INVALID_ARGUMENT, "%s", refusal.what());
  return error.message;
}

uint8_t bench_read(const void *data, int64_t bytes) {
  return widen::streaming_read(*context, data, bytes);
}

// Each of the context's threads runs the whole loop.
void bench_on_threads(void (*loop)(int64_t), int64_t rounds) {
  auto run = [=] { loop(rounds); };
  const auto task = [](void *closure, int32_t) { (*static_cast<decltype(run) *>(closure))(); };
  context->parallel_for(context->parallel_user, context->threads, task, &run);
}

const char *bench_call(widen_status (*function)(const void *, widen_error *), const void *args) {
  return function(args, &error) == WIDEN_OK ? nullptr : error.message;
}

// `packed` is a vector of bytes, in the place of `b`.
const widen_gemm_args *bench_gemm_args(const char *text, const int64_t *a, const int64_t *b,
                                       const int64_t *out, const int64_t *packed,
                                       const int64_t *bias, const int64_t *scale) {
  const widen::Spec spec = widen::parse_spec(text);
  auto &args = new_args<widen_gemm_args>();
  args.a = tensor(spec.a, a);
  args.b = tensor(spec.b, b);
  args.out = tensor(spec.out, out);
  if (packed != nullptr) {
    const widen_tensor bytes = tensor(WIDEN_U8, packed);
    args.packed_b = bytes.data;
    args.packed_b_size = bytes.shape[0];
  }
  args.order = spec.order;
  args.quantize_a = spec.quantize_a;
  args.batch_reduce = spec.batch_reduce;
  args.activation = spec.activation;
  args.bias = tensor(spec.bias, bias);
  args.scale = static_cast<const double *>(tensor(WIDEN_F64, scale).data);
  return &args;
}

// The same product by another copy of its weights.
const widen_gemm_args *bench_gemm_copy(const widen_gemm_args *first, void *weights) {
  auto &args = new_args<widen_gemm_args>();
  args = *first;
  if (args.packed_b != nullptr) {
    args.packed_b = weights;
  } else {
    args.b.data = weights;
  }
  return &args;
}

// `size` receives the bytes that are needed. If there is room to pack into, it holds that many.
const widen_pack_args *bench_pack_args(const char *text, const int64_t *b, const int64_t *size,
                                       const int64_t *room) {
  auto &args = new_args<widen_pack_args>();
  args.b = tensor(widen::parse_spec(text).b, b);
  args.packed_size = static_cast<size_t *>(tensor(WIDEN_I64, size).data);
  args.packed = tensor(WIDEN_U8, room).data;
  args.packed_capacity = *args.packed_size;
  return &args;
}

// Without `axis`, over all of them.
const widen_reduce_args *bench_reduce_args(const char *text, const int64_t *in, const int64_t *out,
                                           const int64_t *axis) {
  const widen::Spec spec = widen::parse_spec(text);
  auto &args = new_args<widen_reduce_args>();
  args.in = tensor(spec.in, in);
  args.out = tensor(spec.out, out);
  args.op = spec.op;
  args.axes = static_cast<const int32_t *>(tensor(WIDEN_I32, axis).data);
  args.axis_count = axis != nullptr ? 1 : 0;
  return &args;
}

const widen_softmax_args *bench_softmax_args(const char *text, const int64_t *in,
                                             const int64_t *out) {
  const widen::Spec spec = widen::parse_spec(text);
  auto &args = new_args<widen_softmax_args>();
  args.in = tensor(spec.in, in);
  args.out = tensor(spec.out, out);
  return &args;
}

const widen_norm_args *bench_norm_args(const char *text, const int64_t *in, const int64_t *out,
                                       const int64_t *weight, const int64_t *bias) {
  const widen::Spec spec = widen::parse_spec(text);
  auto &args = new_args<widen_norm_args>();
  args.in = tensor(spec.in, in);
  args.out = tensor(spec.out, out);
  args.weight = tensor(spec.weight, weight);
  args.bias = tensor(spec.bias, bias);
  return &args;
}

// It is causal.
const widen_attention_args *bench_attention_args(const char *text, const int64_t *q,
                                                 const int64_t *k, const int64_t *v,
                                                 const int64_t *out) {
  const widen::Spec spec = widen::parse_spec(text);
  auto &args = new_args<widen_attention_args>();
  args.q = tensor(spec.query, q);
  args.k = tensor(spec.key, k);
  args.v = tensor(spec.value, v);
  args.out = tensor(spec.out, out);
  args.causal = 1;
  return &args;
}

// Draws the catalogue into the module.
widen_status bench_reduce(const widen_reduce_args *args, widen_error *cause) {
  return widen_reduce(args, cause);
}

}  // extern "C"
