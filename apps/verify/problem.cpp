#include "apps/verify/problem.h"

#include <stdexcept>

#include "apps/verify/cast_problem.h"
#include "apps/verify/gemm_drawing.h"
#include "apps/verify/reduce_problem.h"

namespace widen::verify {

widen_status Problem::run_reference(widen_error *error) const {
  return run(with_reference(), make_context(WIDEN_TARGET_REFERENCE), error);
}

std::unique_ptr<Problem> draw_problem(const Spec &spec, const Sizes &sizes, Random &random) {
  switch (spec.kind) {
    case kGemm: return std::make_unique<GemmProblem>(draw_gemm(spec, sizes, random));
    case kCast: return std::make_unique<CastProblem>(draw_cast(spec, sizes, random));
    case kReduce: return std::make_unique<ReduceProblem>(draw_reduce(spec, sizes, random));
    default: throw std::invalid_argument(std::string("cannot verify ") + spec_text(spec).c_str());
  }
}

void require_ok(widen_status status, const widen_error &error) {
  if (status == WIDEN_OK) return;
  if (status == WIDEN_OUT_OF_MEMORY || status == WIDEN_INTERNAL_ERROR ||
      status == WIDEN_DEVICE_ERROR)
    throw std::runtime_error(error.message);
  throw std::invalid_argument(error.message);
}

widen_context make_context(widen_target target, int32_t threads) {
  widen_context context{};
  context.struct_size = sizeof(context);
  context.target = target;
  context.threads = threads;
  return context;
}

Library with_reference(Library known) {
  known.make = [](const Spec &call, widen_error *) -> const Kernel * {
    thread_local Kernel kernel;
    kernel = {call, nullptr, 0};
    return &kernel;
  };
  return known;
}

}  // namespace widen::verify
