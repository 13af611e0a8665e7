// What the C functions call, in libwiden.a and in generated libraries alike.
#pragma once

#include "runtime/kernel.h"

namespace widen {

widen_status gemm(const Library &library, const widen_gemm_args *given, widen_error *error);
widen_status gemm_pack(const Library &library, const widen_pack_args *given, widen_error *error);
widen_status reduce(const Library &library, const widen_reduce_args *args, widen_error *error);
widen_status cast(const Library &library, const widen_cast_args *given, widen_error *error);

}  // namespace widen
