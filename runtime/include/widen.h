/* libwiden.a: the kernels of the catalogue, for the instruction sets of one CPU family. C99.
 *
 * A call that no catalogue kernel covers returns WIDEN_NO_KERNEL, and its message gives the
 * `widen gen` command that makes one. */
#ifndef WIDEN_H
#define WIDEN_H

#include "widen_types.h"

#ifdef __cplusplus
extern "C" {
#endif

WIDEN_API widen_status widen_gemm(const widen_gemm_args *args, widen_error *error);
WIDEN_API widen_status widen_gemm_pack(const widen_pack_args *args, widen_error *error);
WIDEN_API widen_status widen_gemm_unpack(const widen_unpack_args *args, widen_error *error);
WIDEN_API widen_status widen_reduce(const widen_reduce_args *args, widen_error *error);
WIDEN_API widen_status widen_cast(const widen_cast_args *args, widen_error *error);
WIDEN_API widen_status widen_softmax(const widen_softmax_args *args, widen_error *error);
WIDEN_API widen_status widen_norm(const widen_norm_args *args, widen_error *error);
WIDEN_API widen_status widen_attention(const widen_attention_args *args, widen_error *error);

#ifdef __cplusplus
}
#endif

#endif /* WIDEN_H */
