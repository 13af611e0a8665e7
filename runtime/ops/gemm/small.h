// A short way through for the smallest products, whose full checks would take longer than they do.
// It is all inline, since in a generated library the kernel is a constant, and most of it folds.
#pragma once

#include <cstddef>
#include <cstring>

#include "runtime/core/scratch.h"
#include "runtime/core/thread_count.h"
#include "runtime/core/view.h"
#include "runtime/ops/gemm/arguments.h"
#include "runtime/system/float_mode.h"
#include "runtime/tables/gemm_variants.h"

#define WIDEN_INLINE inline __attribute__((always_inline))

namespace widen {
namespace small {

struct Matrix {
  uintptr_t begin, end;
  int64_t stride;

  bool lies_apart_from(const Matrix &other) const {
    return end <= other.begin || other.end <= begin;
  }
};

WIDEN_INLINE bool read_matrix(const widen_tensor &tensor, widen_type type, int64_t rows,
                              int64_t columns, Matrix &matrix) {
  if (tensor.shape[0] != rows || tensor.shape[1] != columns) return false;
  const int64_t bytes = info(type).bytes();
  matrix.stride = tensor.strides != nullptr ? tensor.strides[0] : columns;
  if (matrix.stride < columns || matrix.stride > INT32_MAX) return false;
  matrix.begin = reinterpret_cast<uintptr_t>(tensor.data);
  matrix.end = matrix.begin + ((rows - 1) * matrix.stride + columns) * bytes;
  return (tensor.strides == nullptr || tensor.strides[1] == 1) && matrix.begin != 0 &&
         (matrix.begin & (bytes - 1)) == 0;
}

// Padding counts too, which at worst sends a call the long way.
WIDEN_INLINE bool has_only_matrices(const widen_gemm_args &args) {
  constexpr size_t kOptions = offsetof(widen_gemm_args, packed_b);
  static constexpr char kZeros[sizeof(args) - kOptions] = {};
  return args.struct_size >= kOptions && args.struct_size <= sizeof(args) &&
         args.struct_size % alignof(size_t) == 0 &&
         memcmp(&args.packed_b, kZeros, args.struct_size - kOptions) == 0;
}

WIDEN_INLINE bool is_plain(const widen_context *context) {
  if (context != nullptr &&
      (context->struct_size != sizeof(*context) || check_context(*context, nullptr) != WIDEN_OK)) {
    return false;
  }
  int32_t threads = context != nullptr ? context->threads : 0;
  return threads != 0 || default_thread_count(threads, nullptr) == WIDEN_OK;
}

// Whether the kernel takes a call of these types with no options. So short a sum cannot overflow
// the default accumulator.
WIDEN_INLINE bool is_plain_for(const Spec &spec, const widen_gemm_args &args) {
  return spec.kind == kGemm && spec.a == args.a.type && spec.b == args.b.type &&
         spec.out == args.out.type && !has_epilogue_inputs(spec) && !is_block(spec.b) &&
         spec.a_layout <= kRowMajorA && spec.b_layout <= kRowMajorB &&
         spec.acc == default_gemm_accumulator(spec.a, spec.b);
}

// The kernel's extent, or else the call's. It is 0 if that is not small.
WIDEN_INLINE int64_t extent(int32_t fixed, const widen_tensor &tensor, int axis) {
  const int64_t found = fixed != 0 ? fixed : tensor.shape[axis];
  return found > 0 && found <= kSmallExtent ? found : 0;
}

WIDEN_INLINE bool is_matrix(const widen_tensor &tensor) {
  return tensor.rank == 2 && is_on_host(tensor) && tensor.shape != nullptr;
}

WIDEN_INLINE const TargetCode *best_code(const Kernel &kernel, TargetSet available) {
  for (int index = kernel.code_count - 1; index >= 0; --index) {
    const TargetCode &code = kernel.codes[index];
    if ((available & target_bit(code.target)) != 0) return &code;
  }
  return nullptr;
}

// The variant for a sum of one block, by a B with `n` columns. The kernel may lack it.
WIDEN_INLINE GemmVariant variant_for(const Selection &selection, int64_t n, int64_t k,
                                     bool b_along_n) {
  const Spec &spec = selection.kernel->spec;
  const TargetCode &code = *selection.code;
  if (!has_whole_steps(spec, code.geometry, k)) return kGemmShortRagged;
  const bool in_place = spec.b == spec.acc && b_along_n && code.has(kGemmInPlace) &&
                        rows_serve_as_panels(spec, code.geometry, kGemmInPlace, n) &&
                        selection.tuning.variant != 1 + kGemmShort;
  return in_place ? kGemmInPlace : kGemmShort;
}

// A pipeline that finds this too small has written nothing.
inline constexpr int kWorkspaceBytes = 20 * 1024;

// Finds no code unless the call would run on a CPU.
WIDEN_INLINE Selection select(const Kernel &kernel, const widen_context *context,
                              const CallShape &shape) {
  TargetSet available = available_targets();
  if (context != nullptr && context->target != WIDEN_TARGET_HOST)
    available &= target_bit(context->target);
  const Selection selection{&kernel, best_code(kernel, available)};
  if (kernel.tuned_count == 0) return selection;
  Spec call = kernel.spec;
  call.m = static_cast<int32_t>(shape.extents[0]);
  call.n = static_cast<int32_t>(shape.extents[1]);
  call.k = static_cast<int32_t>(shape.extents[2]);
  call.a_layout = kRowMajorA;
  call.b_layout = kRowMajorB;
  call.order = WIDEN_ORDER_FIXED;
  Selection tuned = selection;
  tuned.prefer_tuned(call, shape, 1);
  return tuned;
}

}  // namespace small

enum class SmallEnd { kDeclined, kDone, kMayHaveFlushed };

// Runs the call if it is small, has no options, and is plainly sound: three row-major matrices
// that lie apart. Its workspace is on the stack, so its caller must return before the long way.
WIDEN_INLINE SmallEnd run_small_gemm(const Kernel &kernel, const widen_gemm_args *args) {
  // Reading the mode is slow, and the checks hide some of that.
  const ContractFloatMode mode;
  const Spec &spec = kernel.spec;
  if (args == nullptr || !small::has_only_matrices(*args) || !small::is_plain_for(spec, *args) ||
      !small::is_plain(args->context) || !small::is_matrix(args->a) || !small::is_matrix(args->b) ||
      !small::is_matrix(args->out)) {
    return SmallEnd::kDeclined;
  }
  const int64_t m = small::extent(spec.m, args->out, 0);
  const int64_t n = small::extent(spec.n, args->out, 1);
  const int64_t k = small::extent(spec.k, args->a, 1);
  small::Matrix a;
  small::Matrix b;
  small::Matrix out;
  if (m * n * k == 0 || !small::read_matrix(args->a, spec.a, m, k, a) ||
      !small::read_matrix(args->b, spec.b, k, n, b) ||
      !small::read_matrix(args->out, spec.out, m, n, out) || !out.lies_apart_from(a) ||
      !out.lies_apart_from(b)) {
    return SmallEnd::kDeclined;
  }
  const Selection selection = small::select(kernel, args->context, {m, n, k, 1});
  if (selection.code == nullptr) return SmallEnd::kDeclined;
  const TargetCode &code = *selection.code;
  const GemmVariant variant = small::variant_for(selection, n, k, true);
  if (!code.has(variant)) return SmallEnd::kDeclined;
  const Pipeline pipeline =
      selection.kernel->compile == nullptr
          ? code.pipelines[variant]
          : selection.kernel->compile(*selection.kernel, code, variant, nullptr);
  if (pipeline == nullptr) return SmallEnd::kDeclined;

  alignas(kScratchAlignment) char workspace[small::kWorkspaceBytes];
  constexpr GemmSignature kPlain{Spec{}};
  GemmArguments call(kPlain, {workspace, sizeof(workspace)});
  call.matrix(GemmArgument::kA, {args->a.data, {m, a.stride}, {k, 1}});
  call.unpacked_b({args->b.data, {k, b.stride}, {n, 1}}, code.geometry.panel_columns);
  call[GemmArgument::kSteps].scalar(uint32_t{0});
  call.matrix(GemmArgument::kOut, {args->out.data, {m, out.stride}, {n, 1}});
  if (!call.run(pipeline)) return SmallEnd::kDeclined;
  return call.may_have_flushed() ? SmallEnd::kMayHaveFlushed : SmallEnd::kDone;
}

}  // namespace widen
