// What the C functions call, in libwiden.a and in generated libraries alike.
#pragma once

#include "runtime/core/selection.h"
#include "runtime/ops/gemm/small.h"

namespace widen {

#define WIDEN_ENTRY(kind, name) \
  widen_status name(const Library &library, const widen_##name##_args *given, widen_error *error);
WIDEN_OPERATIONS(WIDEN_ENTRY)
#undef WIDEN_ENTRY

// A GEMM, the long way. `tried` says how the short one ended.
widen_status checked_gemm(Library library, const widen_gemm_args *given, SmallEnd tried,
                          widen_error *error);

inline widen_status finish_gemm(Library library, const widen_gemm_args *given, SmallEnd tried,
                                widen_error *error) {
  if (tried != SmallEnd::kDone) return checked_gemm(library, given, tried, error);
  if (error != nullptr) error->message[0] = '\0';
  return WIDEN_OK;
}

template <const Kernel *kKernels, int kIndex>
__attribute__((noinline)) SmallEnd run_small_gemm_of(const widen_gemm_args *given) {
  return run_small_gemm(kKernels[kIndex], given);
}

// gemm() for a generated function, whose kernel is a constant.
template <const Kernel *kKernels, int kIndex>
widen_status gemm_of(const Library &library, const widen_gemm_args *given, widen_error *error) {
  return finish_gemm(library, given, run_small_gemm_of<kKernels, kIndex>(given), error);
}

widen_status gemm_pack(const Library &library, const widen_pack_args *given, widen_error *error);
widen_status gemm_unpack(const Library &library, const widen_unpack_args *given,
                         widen_error *error);

}  // namespace widen
