// The C functions of libwiden.a.
#include "runtime/include/widen.h"
#include "runtime/ops/entry_points.h"

widen_status widen_gemm(const widen_gemm_args *args, widen_error *error) {
  return widen::gemm(widen::kCatalogue, args, error);
}

widen_status widen_gemm_pack(const widen_pack_args *args, widen_error *error) {
  return widen::gemm_pack(widen::kCatalogue, args, error);
}

widen_status widen_reduce(const widen_reduce_args *args, widen_error *error) {
  return widen::reduce(widen::kCatalogue, args, error);
}

widen_status widen_cast(const widen_cast_args *args, widen_error *error) {
  return widen::cast(widen::kCatalogue, args, error);
}

widen_status widen_softmax(const widen_softmax_args *args, widen_error *error) {
  return widen::softmax(widen::kCatalogue, args, error);
}

widen_status widen_norm(const widen_norm_args *args, widen_error *error) {
  return widen::norm(widen::kCatalogue, args, error);
}

widen_status widen_attention(const widen_attention_args *args, widen_error *error) {
  return widen::attention(widen::kCatalogue, args, error);
}
