// What the C functions call, in libwiden.a and in generated libraries alike.
#pragma once

#include "runtime/gemm/small.h"
#include "runtime/kernel.h"

namespace widen {

widen_status gemm(const Library &library, const widen_gemm_args *given, widen_error *error);
// The long way. `tried` says how the short one ended.
widen_status checked_gemm(Library library, const widen_gemm_args *given, SmallEnd tried,
                          widen_error *error);
// gemm() for a generated function, whose library is one constant kernel.
WIDEN_INLINE widen_status gemm_of_one(Library library, const widen_gemm_args *given,
                                      widen_error *error) {
  const SmallEnd end = run_small_gemm(*library.kernels, given);
  return end == SmallEnd::kDone ? WIDEN_OK : checked_gemm(library, given, end, error);
}

widen_status gemm_pack(const Library &library, const widen_pack_args *given, widen_error *error);
widen_status reduce(const Library &library, const widen_reduce_args *args, widen_error *error);
widen_status cast(const Library &library, const widen_cast_args *given, widen_error *error);

}  // namespace widen
