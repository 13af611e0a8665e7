#include "runtime/core/cast_call.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "runtime/core/magnitudes.h"
#include "runtime/core/overlap.h"
#include "runtime/reference/convert.h"
#include "runtime/tables/cast_spec.h"

namespace widen {
namespace {

// Finds the axis along which the view's records lie, and checks that they are whole.
widen_status find_record_axis(const View &view, const char *name, int &axis, widen_error *error) {
  for (axis = view.rank - 1; axis >= 0; --axis) {
    if (view.strides[axis] == 1) return check_records(view, axis, name, error);
  }
  return WIDEN_INVALID(error,
                       "%s is %s of shape %s, but needs an axis of stride 1 whose extent is a "
                       "multiple of %d",
                       name, info(view.type).name, shape_text(view).c_str(),
                       info(view.type).record_elements);
}

widen_status check_memory(CastCall &call, widen_error *error) {
  auto &[spec, in, gate, out, record_axis] = call;
  WIDEN_TRY(check_data(in, "in", error));
  WIDEN_TRY(check_data(gate, "gate", error));
  WIDEN_TRY(check_data(out, "out", error));
  if (is_block(in.type)) WIDEN_TRY(find_record_axis(in, "in", record_axis, error));
  if (is_block(out.type)) WIDEN_TRY(find_record_axis(out, "out", record_axis, error));
  const View written = as_bytes(out, record_axis);
  WIDEN_TRY(check_no_self_overlap(written, error));
  if (record_axis >= 0 || !same_elements(out, in))
    WIDEN_TRY(check_no_overlap(written, as_bytes(in, record_axis), "in", error));
  return same_elements(out, gate) ? WIDEN_OK : check_no_overlap(written, gate, "gate", error);
}

// A quick test, which clears nearly every group.
bool may_reach(widen_type type, const char *group, int64_t stride, int64_t least) {
  if (is_integer(type)) return info(type).bytes() > 2;
  return any_reaches(type, group, kGroupLength, stride, least);
}

}  // namespace

widen_status check_cast(const widen_cast_args &args, CastCall &call, widen_error *error) {
  WIDEN_TRY(require_view(args.in, "in", call.in, error, Blocks::kAllowed));
  WIDEN_TRY(require_view(args.out, "out", call.out, error, Blocks::kAllowed));
  if (!same_shape(call.in, call.out)) {
    return WIDEN_INVALID(error, "in has shape %s, but out has shape %s",
                         shape_text(call.in).c_str(), shape_text(call.out).c_str());
  }
  WIDEN_TRY(make_view(args.gate, "gate", call.gate, error));
  if (call.gate.present())
    WIDEN_TRY(stretch(call.gate, "gate", call.out.shape, call.out.rank, error));
  call.spec.kind = kCast;
  call.spec.in = call.in.type;
  call.spec.out = call.out.type;
  call.spec.activation = args.activation;
  call.spec.gate = call.gate.type;
  WIDEN_TRY(check_activation(args.activation, error));
  if (call.out.elements() == 0) return WIDEN_OK;
  WIDEN_TRY(complete(call.spec, error));
  return check_memory(call, error);
}

widen_status check_scales_fit(View in, widen_type format, int record_axis,
                              const Execution &execution, widen_error *error) {
  constexpr int64_t kTaskElements = 16384;
  const int last = in.rank - 1;
  swap_axes(in, record_axis, last);
  const float limit = block_overflow(format);
  int64_t suspect = 0;
  reference::store_double(in.type, limit / 2, &suspect);
  const int64_t length = in.shape[last];
  const int64_t across = divide_up(length, kTaskElements);
  std::atomic<const char *> too_large{nullptr};
  const auto task = [&](int64_t index, Workspace) {
    const int64_t row = in.offset_of(index / across, last);
    const auto element = [&](int64_t k) { return in.at(row + k * in.strides[last]); };
    const int64_t begin = index % across * kTaskElements;
    for (int64_t at = begin; at < std::min(begin + kTaskElements, length); at += kGroupLength) {
      if (!may_reach(in.type, element(at), in.strides[last], suspect)) continue;
      for (int64_t k = at; k < at + kGroupLength; ++k) {
        float value = 0;
        reference::convert(in.type, element(k), WIDEN_F32, &value);
        if (std::fabs(value) >= limit) too_large = element(k);
      }
    }
    return true;
  };
  const int32_t threads =
      execution.threads_for(static_cast<double>(in.elements()), 4 * kTaskElements);
  WIDEN_TRY(execution.run(in.elements() / length * across, threads, 0, task, error));
  if (too_large == nullptr) return WIDEN_OK;
  return fail(error, WIDEN_COULD_OVERFLOW,
              "%.9g is too large for %s, whose f16 scale holds only magnitudes below %.9g",
              reference::load_double(in.type, too_large), info(format).name, limit);
}

}  // namespace widen
