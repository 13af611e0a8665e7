#include "runtime/core/attention_call.h"

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "runtime/core/overlap.h"
#include "runtime/reference/convert.h"
#include "runtime/tables/row_spec.h"

namespace widen {
namespace {

// `axes` names the last three.
widen_status require_heads(const widen_tensor &tensor, const char *name, const char *axes,
                           View &view, widen_error *error) {
  WIDEN_TRY(require_view(tensor, name, view, error));
  if (view.rank >= 3) return WIDEN_OK;
  return WIDEN_INVALID(error, "%s has shape %s, but it must be [..., %s]", name,
                       shape_text(view).c_str(), axes);
}

int64_t from_end(const View &view, int axis) {
  return view.shape[view.rank - axis];
}

widen_status read_extents(AttentionCall &call, widen_error *error) {
  call.heads = from_end(call.q, 3);
  call.queries = from_end(call.q, 2);
  call.depth = from_end(call.q, 1);
  call.kv_heads = from_end(call.k, 3);
  call.keys = from_end(call.k, 2);
  call.width = from_end(call.v, 1);
  const auto refuse = [&](const char *cause) {
    return WIDEN_INVALID(error,
                         "%s: q is %s as [..., H, M, D], k is %s as [..., G, L, D], and v is %s as "
                         "[..., G, L, E]",
                         cause, shape_text(call.q).c_str(), shape_text(call.k).c_str(),
                         shape_text(call.v).c_str());
  };
  if (from_end(call.k, 1) != call.depth) return refuse("q and k differ in D");
  if (from_end(call.v, 3) != call.kv_heads) return refuse("k and v differ in G");
  if (from_end(call.v, 2) != call.keys) return refuse("k and v differ in L");
  if (call.heads != 0 && (call.kv_heads == 0 || call.heads % call.kv_heads != 0))
    return refuse("G does not divide H");
  if (from_end(call.out, 3) == call.heads && from_end(call.out, 2) == call.queries &&
      from_end(call.out, 1) == call.width) {
    return WIDEN_OK;
  }
  return WIDEN_INVALID(
      error, "out has shape %s, but it must end in [%" PRId64 ", %" PRId64 ", %" PRId64 "]",
      shape_text(call.out).c_str(), call.heads, call.queries, call.width);
}

// To the batches of out, and then `last`.
widen_status to_batches(const View &out, std::initializer_list<int64_t> last, const char *name,
                        View &view, widen_error *error) {
  View wanted = out;
  wanted.rank = static_cast<int>(std::copy(last.begin(), last.end(), wanted.shape + out.rank - 3) -
                                 wanted.shape);
  return view.present() ? stretch(view, name, wanted.shape, wanted.rank, error) : WIDEN_OK;
}

widen_status check_attention_memory(AttentionCall &call, widen_error *error) {
  if (call.key_lengths.present() && call.key_lengths.device != WIDEN_DEVICE_CPU)
    return WIDEN_INVALID(error, "key_lengths is on a GPU, but the host reads it; keep it there");
  WIDEN_TRY(check_no_self_overlap(call.out, error));
  for (const auto &[view, name] : {std::pair{&call.out, "out"},
                                   {&call.q, "q"},
                                   {&call.k, "k"},
                                   {&call.v, "v"},
                                   {&call.mask, "mask"},
                                   {&call.sinks, "sinks"},
                                   {&call.key_lengths, "key_lengths"}}) {
    WIDEN_TRY(check_data(*view, name, error));
    WIDEN_TRY(follow_device(*view, name, call.target, error));
    if (view != &call.out) WIDEN_TRY(check_no_overlap(call.out, *view, name, error));
  }
  for (int64_t batch = 0; call.key_lengths.present() && batch < call.batches; ++batch) {
    if (call.keys_of(batch) >= 0 && call.keys_of(batch) <= call.keys) continue;
    return WIDEN_INVALID(error,
                         "key_lengths gives batch %" PRId64 " a length of %" PRId64
                         "; it must be from 0 to L, which is %" PRId64,
                         batch, call.keys_of(batch), call.keys);
  }
  return WIDEN_OK;
}

}  // namespace

int64_t AttentionCall::keys_of(int64_t batch) const {
  if (!key_lengths.present()) return keys;
  return reference::load_integer(key_lengths.type,
                                 key_lengths.at(key_lengths.offset_of(batch, key_lengths.rank)));
}

float AttentionCall::sink_of(int64_t batch, int64_t head) const {
  if (!sinks.present()) return -INFINITY;
  return static_cast<float>(reference::load_double(sinks.type, element_of(sinks, batch, head, 0)));
}

float AttentionCall::added_to(int64_t batch, int64_t head, int64_t query, int64_t key) const {
  if (!mask.present()) return 0;
  const char *element = element_of(mask, batch, head, query, key);
  if (mask.type == kBooleanMask) return *element != 0 ? 0 : -INFINITY;
  return static_cast<float>(reference::load_double(mask.type, element));
}

widen_status check_attention(const widen_attention_args &args, AttentionCall &call,
                             widen_error *error) {
  WIDEN_TRY(require_heads(args.q, "q", "H, M, D", call.q, error));
  WIDEN_TRY(require_heads(args.k, "k", "G, L, D", call.k, error));
  WIDEN_TRY(require_heads(args.v, "v", "G, L, E", call.v, error));
  WIDEN_TRY(require_heads(args.out, "out", "H, M, E", call.out, error));
  WIDEN_TRY(make_view(args.mask, "mask", call.mask, error));
  WIDEN_TRY(make_view(args.sinks, "sinks", call.sinks, error));
  WIDEN_TRY(make_view(args.key_lengths, "key_lengths", call.key_lengths, error));
  if (call.key_lengths.present() && !is_integer(call.key_lengths.type)) {
    return WIDEN_INVALID(error, "key_lengths is %s, but it must have an integer type",
                         info(call.key_lengths.type).name);
  }
  WIDEN_TRY(read_extents(call, error));
  const View &out = call.out;
  WIDEN_TRY(to_batches(out, {call.heads, call.queries, call.depth}, "q", call.q, error));
  WIDEN_TRY(to_batches(out, {call.kv_heads, call.keys, call.depth}, "k", call.k, error));
  WIDEN_TRY(to_batches(out, {call.kv_heads, call.keys, call.width}, "v", call.v, error));
  WIDEN_TRY(to_batches(out, {call.heads, call.queries, call.keys}, "mask", call.mask, error));
  WIDEN_TRY(to_batches(out, {}, "key_lengths", call.key_lengths, error));
  WIDEN_TRY(to_batches(out, {call.heads}, "sinks", call.sinks, error));
  for (View &sinks = call.sinks; sinks.present() && sinks.rank < out.rank; ++sinks.rank) {
    sinks.shape[sinks.rank] = 1;
    sinks.strides[sinks.rank] = 0;
  }
  call.spec.kind = kAttention;
  call.spec.query = call.q.type;
  call.spec.key = call.k.type;
  call.spec.value = call.v.type;
  call.spec.mask = call.mask.type;
  call.spec.softcap = args.softcap != nullptr ? 1 : 0;
  call.spec.sinks = call.sinks.type;
  call.spec.out = out.type;
  WIDEN_TRY(complete(call.spec, error));
  call.scale = static_cast<float>(args.scale != nullptr ? *args.scale : default_scale(call.depth));
  if (args.scale != nullptr && !std::isfinite(call.scale))
    return WIDEN_INVALID(error, "scale is %g, but it must be finite in f32", *args.scale);
  call.softcap = static_cast<float>(args.softcap != nullptr ? *args.softcap : 0);
  if (args.softcap != nullptr &&
      !(call.softcap >= kLeastSoftcap && call.softcap <= 1 / kLeastSoftcap))
    return WIDEN_INVALID(error, "softcap is %g; it must be from 1.2e-38 to 8.5e37", *args.softcap);
  call.causal = args.causal != 0;
  call.batches = 0;
  if (out.elements() == 0) return WIDEN_OK;
  call.batches = out.elements() / (call.heads * call.queries * call.width);
  return check_attention_memory(call, error);
}

}  // namespace widen
