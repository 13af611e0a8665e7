#include "apps/widen/reduce_request.h"

#include "apps/verify/problem.h"
#include "apps/widen/kernel_calls.h"
#include "generators/ops/spec_parser.h"

namespace widen::cli {

LoadedReduce::LoadedReduce(const ReduceRequest &request, const widen_context &context)
    : in(load_input(request.in, context)), spec(request.spec), out_shape(WIDEN_MAX_RANK) {
  spec.in = in.type;
  spec = completed(spec);
  widen_error error{};
  verify::require_ok(resolve_axes(spec.op, in.rank(), request.axes.data(),
                                  static_cast<int32_t>(request.axes.size()), axes, &error),
                     error);
  out_shape.resize(
      reduced_shape(spec.op, in.shape.data(), in.rank(), axes, request.keepdims, out_shape.data()));
}

}  // namespace widen::cli
