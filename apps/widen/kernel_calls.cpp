#include "apps/widen/kernel_calls.h"

#include <atomic>
#include <stdexcept>

#include "generators/jit.h"
#include "runtime/entry_points.h"

namespace widen::cli {
namespace {

// The runtime gets a stand-in for the real kernel, which notes the level whose code it is asked
// for. A call that asks for none runs the reference, as one with an empty input may.
const Kernel *real_kernel = nullptr;
Kernel stand_in;
std::atomic<widen_target> target_used;

Pipeline fetch_pipeline(const Kernel &, const Level &level, int variant, widen_error *error) {
  target_used = level.target;
  Pipeline pipeline = nullptr;
  Selection{real_kernel, &level}.pipeline(variant, pipeline, error);
  return pipeline;
}

const Kernel *choose_kernel(const Spec &spec, widen_error *error) {
  Selection selection;
  if (select_kernel(with_jit(kCatalogue), spec, WIDEN_TARGET_HOST, selection, error) != WIDEN_OK) {
    return nullptr;
  }
  real_kernel = selection.kernel;
  stand_in = *real_kernel;
  stand_in.compile = fetch_pipeline;
  return &stand_in;
}

template <typename Args>
std::string call_entry(widen_status (*entry)(const Library &, const Args *, widen_error *),
                       const Args &args) {
  real_kernel = nullptr;
  target_used = WIDEN_TARGET_REFERENCE;
  widen_error error{};
  require_ok(entry({nullptr, 0, choose_kernel}, &args, &error), error);
  if (real_kernel == nullptr) return "no kernel, since there was nothing to compute";

  std::string text =
      spec_text(real_kernel->spec).add(" on %s", target_info(target_used).name).c_str();
  if (target_used == WIDEN_TARGET_REFERENCE) return text;
  return text +
         (real_kernel->compile != nullptr ? ", compiled on the spot" : ", from the catalogue");
}

}  // namespace

std::string call(const widen_gemm_args &args) {
  return call_entry(gemm, args);
}

std::string call(const widen_reduce_args &args) {
  return call_entry(reduce, args);
}

std::string call(const widen_cast_args &args) {
  return call_entry(cast, args);
}

void require_ok(widen_status status, const widen_error &error) {
  if (status == WIDEN_OK) return;
  if (status == WIDEN_OUT_OF_MEMORY || status == WIDEN_INTERNAL_ERROR) {
    throw std::runtime_error(error.message);
  }
  throw std::invalid_argument(error.message);
}

}  // namespace widen::cli
