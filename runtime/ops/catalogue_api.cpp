// The C functions of libwiden.a.
#include "runtime/include/widen.h"
#include "runtime/ops/entry_points.h"

#define WIDEN_DEFINE(kind, name)                                                   \
  widen_status widen_##name(const widen_##name##_args *args, widen_error *error) { \
    return widen::name(widen::kCatalogue, args, error);                            \
  }
WIDEN_OPERATIONS(WIDEN_DEFINE)

widen_status widen_gemm_pack(const widen_pack_args *args, widen_error *error) {
  return widen::gemm_pack(widen::kCatalogue, args, error);
}

widen_status widen_gemm_unpack(const widen_unpack_args *args, widen_error *error) {
  return widen::gemm_unpack(widen::kCatalogue, args, error);
}
