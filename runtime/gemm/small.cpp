#include "runtime/gemm/small.h"

#include <cstddef>
#include <cstring>

#include "runtime/gemm_variants.h"
#include "runtime/pipeline_call.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace widen {
namespace {

struct Matrix {
  uintptr_t begin, end;
  int64_t stride;

  bool lies_apart_from(const Matrix &other) const {
    return end <= other.begin || other.end <= begin;
  }
};

bool read_matrix(const widen_tensor &tensor, widen_type type, int64_t rows, int64_t columns,
                 Matrix &matrix) {
  if (tensor.type != type || tensor.rank != 2 || tensor.device != WIDEN_DEVICE_CPU ||
      tensor.shape == nullptr || tensor.shape[0] != rows || tensor.shape[1] != columns) {
    return false;
  }
  const int64_t bytes = info(type).bytes();
  matrix.stride = tensor.strides != nullptr ? tensor.strides[0] : columns;
  if (matrix.stride < columns || matrix.stride > INT32_MAX) return false;
  matrix.begin = reinterpret_cast<uintptr_t>(tensor.data);
  matrix.end = matrix.begin + ((rows - 1) * matrix.stride + columns) * bytes;
  return (tensor.strides == nullptr || tensor.strides[1] == 1) && matrix.begin != 0 &&
         (matrix.begin & (bytes - 1)) == 0;
}

// Padding counts too, which at worst sends a call the long way.
bool has_only_matrices(const widen_gemm_args &args) {
  constexpr size_t kOptions = offsetof(widen_gemm_args, packed_b);
  static constexpr char kZeros[sizeof(args) - kOptions] = {};
  return args.struct_size >= kOptions && args.struct_size <= sizeof(args) &&
         memcmp(&args.packed_b, kZeros, args.struct_size - kOptions) == 0;
}

bool is_plain(const widen_context *context) {
  return context == nullptr ||
         (context->struct_size == sizeof(*context) && context->target == WIDEN_TARGET_HOST &&
          context->threads >= 0 && context->threads <= kMaxThreads &&
          (context->allocate == nullptr) == (context->release == nullptr));
}

// So short a sum cannot overflow the default accumulator.
bool is_plain(const Spec &spec) {
  const int32_t steps = spec.a_zero | spec.b_zero | spec.scale | spec.a_scale | spec.b_scale |
                        spec.alpha | spec.c | spec.bias | spec.activation | spec.clamp |
                        spec.out_zero;
  return spec.kind == kGemm && is_one_rectangle(spec) && steps == 0 &&
         spec.a_layout <= kRowMajorA && spec.b_layout <= kRowMajorB &&
         spec.acc == default_accumulator(spec);
}

}  // namespace

bool run_small_gemm(const Library &library, const widen_gemm_args *args) {
  if (library.count != 1 || args == nullptr) return false;
  const Spec &spec = library.kernels->spec;
  Matrix a;
  Matrix b;
  Matrix out;
  Selection selection;
  if (!is_plain(spec) || !has_only_matrices(*args) || !is_plain(args->context) ||
      !read_matrix(args->a, spec.a, spec.m, spec.k, a) ||
      !read_matrix(args->b, spec.b, spec.k, spec.n, b) ||
      !read_matrix(args->out, spec.out, spec.m, spec.n, out) || !out.lies_apart_from(a) ||
      !out.lies_apart_from(b) ||
      select_level(*library.kernels, WIDEN_TARGET_HOST, selection, nullptr) != WIDEN_OK ||
      selection.level == nullptr || selection.gpu() != nullptr) {
    return false;
  }
  if (library.kernels->tuned_count != 0) {
    Spec call = spec;
    call.a_layout = kRowMajorA;
    call.b_layout = kRowMajorB;
    call.order = WIDEN_ORDER_FIXED;
    selection.prefer_tuned(call, {spec.m, spec.n, spec.k, 1}, 1);
  }
  const Level &level = *selection.level;
  const bool in_place = spec.b == spec.acc && level.has(kGemmInPlace) &&
                        selection.tuning.variant != 1 + kGemmShort &&
                        rows_serve_as_panels(spec, level.geometry, spec.n);
  const GemmVariant variant = in_place ? kGemmInPlace : kGemmShort;
  Pipeline pipeline = nullptr;
  if (level.has(kGemmScan) || !level.has(variant) ||
      selection.pipeline(variant, pipeline, nullptr) != WIDEN_OK)
    return false;

  // A pipeline that finds this too small has written nothing.
  alignas(kScratchAlignment) char workspace[20 * 1024];
  PipelineCall call({workspace, sizeof(workspace)});
  const int64_t width = level.geometry.panel_columns;
  call.buffer(args->a.data, {{spec.k, 1}, {spec.m, a.stride}});
  call.buffer(args->b.data, {{spec.n, 1}, {spec.k, b.stride}});
  call.buffer(args->b.data, {{width, 1}, {spec.k, b.stride}, {spec.n, width}});
  call.buffer(nullptr, {{spec.n, 1}});
  call.scalar(false);
  call.scalar(uint32_t{0});
  call.buffer(args->out.data, {{spec.n, 1}, {spec.m, out.stride}});
  return call.run(pipeline);
}

}  // namespace widen
