// The checks of softmax and norm.
#include <cinttypes>
#include <cmath>
#include <utility>

#include "runtime/core/gpu_calls.h"
#include "runtime/core/overlap.h"
#include "runtime/ops/entry_points.h"
#include "runtime/system/float_mode.h"
#include "runtime/tables/row_spec.h"

namespace widen {
namespace {

widen_status read_rows(const widen_tensor &in, const widen_tensor &out, RowCall &call,
                       widen_error *error) {
  WIDEN_TRY(require_view(in, "in", call.in, error));
  WIDEN_TRY(require_view(out, "out", call.out, error));
  if (call.in.rank == 0) {
    return WIDEN_INVALID(error, "in has shape [], but %s works along the last axis",
                         kKindNames[call.spec.kind]);
  }
  call.spec.in = call.in.type;
  call.spec.out = call.out.type;
  if (same_shape(call.in, call.out)) return WIDEN_OK;
  return WIDEN_INVALID(error, "in has shape %s, but out has shape %s", shape_text(call.in).c_str(),
                       shape_text(call.out).c_str());
}

widen_status read_vector(const widen_tensor &tensor, const char *name, int64_t length, View &view,
                         widen_error *error) {
  WIDEN_TRY(make_view(tensor, name, view, error));
  if (!view.present()) return WIDEN_OK;
  int64_t wanted[WIDEN_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, length};
  if (!broadcast(view, wanted, WIDEN_MAX_RANK)) {
    return WIDEN_INVALID(error, "%s has shape %s, but the rows of in need [%" PRId64 "]", name,
                         shape_text(view).c_str(), length);
  }
  view = {view.data, view.type, 1, {length}, {view.strides[WIDEN_MAX_RANK - 1]}, view.device};
  return WIDEN_OK;
}

widen_status check_and_run(const Library &library, const widen_context *context, RowCall &call,
                           widen_error *error) {
  Execution execution;
  WIDEN_TRY(execution.prepare(context, error));
  WIDEN_TRY(complete(call.spec, error));
  if (call.out.elements() == 0) return WIDEN_OK;
  WIDEN_TRY(check_no_self_overlap(call.out, error));
  widen_target target = execution.context().target;
  for (const auto &[view, name] : {std::pair{&call.out, "out"},
                                   {&call.in, "in"},
                                   {&call.weight, "weight"},
                                   {&call.bias, "bias"}}) {
    WIDEN_TRY(check_data(*view, name, error));
    WIDEN_TRY(follow_device(*view, name, target, error));
    const bool is_out = view == &call.out || (view == &call.in && same_elements(call.in, call.out));
    if (!is_out) WIDEN_TRY(check_no_overlap(call.out, *view, name, error));
  }
  Selection selection;
  WIDEN_TRY(select_kernel(library, call.spec, target, selection, error, execution.context()));
  if (const auto *gpu = selection.gpu())
    return gpu->rows(call, selection, execution.context(), error);
  return run_rows(call, selection, execution, error);
}

}  // namespace

widen_status softmax(const Library &library, const widen_softmax_args *given, widen_error *error) {
  const ContractFloatMode mode;
  widen_softmax_args args;
  WIDEN_TRY(read_sized(given, args, "widen_softmax_args", error));
  RowCall call;
  call.spec.kind = kSoftmax;
  WIDEN_TRY(read_rows(args.in, args.out, call, error));
  return check_and_run(library, args.context, call, error);
}

widen_status norm(const Library &library, const widen_norm_args *given, widen_error *error) {
  const ContractFloatMode mode;
  widen_norm_args args;
  WIDEN_TRY(read_sized(given, args, "widen_norm_args", error));
  RowCall call;
  call.spec.kind = kNorm;
  call.spec.norm = args.op != 0 ? args.op : only_spec(library).norm;
  if (call.spec.norm != WIDEN_NORM_RMS && call.spec.norm != WIDEN_NORM_LAYER)
    return WIDEN_INVALID(error, "op is %d, which is no widen_norm_op", args.op);
  WIDEN_TRY(read_rows(args.in, args.out, call, error));
  WIDEN_TRY(read_vector(args.weight, "weight", call.length(), call.weight, error));
  WIDEN_TRY(read_vector(args.bias, "bias", call.length(), call.bias, error));
  call.spec.weight = call.weight.type;
  call.spec.bias = call.bias.type;
  call.eps = static_cast<float>(args.eps != nullptr ? *args.eps : kDefaultEps);
  if (args.eps != nullptr && *args.eps != 0 && !(std::isnormal(call.eps) && call.eps > 0))
    return WIDEN_INVALID(error, "eps is %g; it must be 0, or from 1.2e-38 to 3.4e38", *args.eps);
  return check_and_run(library, args.context, call, error);
}

}  // namespace widen
