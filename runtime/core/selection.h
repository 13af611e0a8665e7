// How a call finds the code that it runs.
#pragma once

#include "runtime/tables/kernel.h"

namespace widen {

// The code that one call runs.
struct Selection {
  const Kernel *kernel = nullptr;
  const TargetCode *code = nullptr;  // NULL: the reference
  Tuning tuning{};

  const gpu::Calls *gpu() const { return code != nullptr ? code->gpu : nullptr; }
  // Moves to the kernel that was tuned for this call on this target, if there is one.
  void prefer_tuned(const Spec &call, const CallShape &shape, int32_t threads);
  widen_status pipeline(int variant, Pipeline &found, widen_error *error) const;
};

// That of a generated function, whose calls may leave out what it says. It is empty for the
// catalogue.
inline Spec only_spec(const Library &library) {
  return library.count == 1 && library.make == nullptr ? library.kernels->spec : Spec{};
}

// Takes the first kernel that covers `call`, and its code for `target`. Of the context, only the
// GPU and the stream count, and only to choose between the targets of a kernel for GPUs alone.
widen_status select_kernel(const Library &library, const Spec &call, widen_target target,
                           Selection &selection, widen_error *error,
                           const widen_context &context = {});
widen_status select_code(const Kernel &kernel, widen_target target, Selection &selection,
                         widen_error *error, const widen_context &context = {});

}  // namespace widen
