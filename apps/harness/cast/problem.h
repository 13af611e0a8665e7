// A cast. The fields are those of widen_cast_args.
#pragma once

#include "apps/harness/problem.h"
#include "runtime/ops/entry_points.h"

namespace widen::harness {

struct CastProblem : Problem {
  Tensor in, gate;
  widen_activation activation = WIDEN_ACTIVATION_NONE;

  widen_cast_args args(const widen_context &context, GpuMemory *gpu = nullptr) const {
    return {sizeof(widen_cast_args), &context,   argument(in, gpu),
            argument(out, gpu),      activation, argument(gate, gpu)};
  }

  std::string text() const override;
  std::vector<double> tolerances(const Tensor &expected, widen_target target) const override;

  widen_status prepare(const Library & /*library*/, const widen_context &context, GpuMemory *gpu,
                       Call &call, widen_error * /*error*/) const override {
    call = call_of(cast, args(context, gpu));
    return WIDEN_OK;
  }
};

}  // namespace widen::harness
