#include "apps/widen/kernel_calls.h"

#include <stdexcept>

#include "generators/jit.h"
#include "runtime/entry_points.h"

namespace widen::cli {
namespace {

const Kernel *last_kernel = nullptr;

// The runtime asks this for the kernel of each call, which is how the choice is seen.
const Kernel *choose_kernel(const Spec &spec, widen_error *error) {
  Selection selection;
  select_kernel(with_jit(kCatalogue), spec, WIDEN_TARGET_HOST, selection, error);
  return last_kernel = selection.kernel;
}

template <typename Args>
std::string call_entry(widen_status (*entry)(const Library &, const Args *, widen_error *),
                       const Args &args) {
  widen_error error{};
  last_kernel = nullptr;
  require_ok(entry({nullptr, 0, choose_kernel}, &args, &error), error);
  if (last_kernel == nullptr) return "no kernel, since there was nothing to compute";

  Selection selection;
  require_ok(select_level(*last_kernel, args.context->target, selection, &error), error);
  const std::string text = std::string(spec_text(last_kernel->spec).c_str()) + " on ";
  if (selection.level == nullptr) return text + "reference";
  return text + target_info(selection.level->target).name +
         (last_kernel->compile != nullptr ? ", compiled on the spot" : ", from the catalogue");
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
