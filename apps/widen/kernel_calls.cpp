#include "apps/widen/kernel_calls.h"

#include <atomic>
#include <deque>
#include <utility>

#include "apps/tune/space.h"
#include "apps/tune/tuner.h"
#include "generators/compiler/jit.h"
#include "runtime/core/selection.h"

namespace widen::cli {
namespace {

std::string tuning_path;
widen_target tuning_target;
// The runtime is compiled without exceptions, so one must wait here until it has returned.
std::exception_ptr refusal;

// The runtime gets a stand-in for each real kernel, which notes whose code it is asked for. A call
// that asks for none runs the reference, as one with an empty input may.
struct StandIn : Kernel {
  const Kernel *real;
};
std::deque<StandIn> stand_ins;  // first the default kernel, then the tuned ones
std::vector<TunedKernel> tuned;
std::atomic<const Kernel *> kernel_used;
std::atomic<widen_target> target_used;
Library known_kernels;

Pipeline fetch_pipeline(const Kernel &kernel, const TargetCode &code, int variant,
                        widen_error *error) {
  kernel_used = static_cast<const StandIn &>(kernel).real;
  target_used = code.target;
  Pipeline pipeline = nullptr;
  Selection{kernel_used, &code}.pipeline(variant, pipeline, error);
  return pipeline;
}

StandIn &stand_in_for(const Kernel *real) {
  StandIn &stand_in = stand_ins.emplace_back(StandIn{*real, real});
  stand_in.compile = fetch_pipeline;
  return stand_in;
}

const Kernel *choose_kernel(const Spec &spec, widen_error *error) try {
  Selection selection;
  if (select_kernel(with_jit(known_kernels), spec, WIDEN_TARGET_HOST, selection, error) !=
      WIDEN_OK) {
    return nullptr;
  }
  kernel_used = selection.kernel;
  StandIn &stand_in = stand_in_for(selection.kernel);
  if (tuning_path.empty() || tune::find_space(spec.kind) == nullptr) return &stand_in;
  for (const TunedSpec &each : tune::tuned_for_call(tuning_path, spec, tuning_target)) {
    tuned.push_back(jit_tuned_kernel(each));
    tuned.back().kernel = &stand_in_for(tuned.back().kernel);
  }
  stand_in.tuned = tuned.data();
  stand_in.tuned_count = static_cast<int>(tuned.size());
  return &stand_in;
} catch (...) {
  refusal = std::current_exception();
  return nullptr;
}

}  // namespace

void use_tuning(const std::string &path, widen_target target) {
  tuning_path = path;
  tuning_target = target;
}

std::string call(const harness::Problem &problem, const widen_context &context) {
  known_kernels = kCatalogue.kernels->has_code_for(context.target) ? kCatalogue : Library{};
  stand_ins.clear();
  tuned.clear();
  target_used = WIDEN_TARGET_REFERENCE;
  widen_error error{};
  const widen_status status = problem.run({nullptr, 0, choose_kernel}, context, &error);
  if (refusal) std::rethrow_exception(std::exchange(refusal, nullptr));
  harness::require_ok(status, error);
  if (stand_ins.empty()) return "no kernel, since there was nothing to compute";

  const Kernel *kernel = kernel_used;
  std::string text = spec_text(kernel->spec).add(" on %s", target_info(target_used).name).c_str();
  if (target_used == WIDEN_TARGET_REFERENCE) return text;
  if (kernel != stand_ins.front().real) return text + ", as tuned in " + tuning_path;
  return text + (kernel->compile != nullptr ? ", compiled on the spot" : ", from the catalogue");
}

}  // namespace widen::cli
