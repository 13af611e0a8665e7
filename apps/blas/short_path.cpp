// Small products go straight to their pipeline, since the full checks would take longer.
#include "apps/blas/multiply.h"

#include <algorithm>

#include "runtime/ops/gemm/small.h"

namespace widen::blas {
namespace {

constexpr int64_t kMostProducts = int64_t{kSmallExtent} * kSmallExtent * kSmallExtent;
// One row by a matrix. A larger product may gain by threads.
constexpr int64_t kMostRowProducts = 1 << 15;
constexpr int64_t kLongestRow = 1024;
// A shorter sum is faster in a tile.
constexpr int64_t kShortestRow = 16;
// The widened row, the totals, the block's sums, and a copy of the output.
constexpr int64_t kRowScratchBytes = (3 * kLongestRow + 2 * kFewRowsSumStride) * sizeof(double);

// Lines of `length` bytes, `pitch` apart, from `begin` to `end`.
struct Lines {
  uintptr_t begin, end, length, pitch;

  // LAPACK's operands are often parts of one matrix, whose lines interleave.
  bool lie_apart_from(const Lines &other) const {
    if (end <= other.begin || other.end <= begin) return true;
    if (begin > other.begin) return other.lie_apart_from(*this);
    if (pitch != other.pitch) return false;
    const uintptr_t shift = (other.begin - begin) % pitch;
    return shift >= length && shift + other.length <= pitch;
  }
};

template <typename Real>
WIDEN_INLINE bool read_lines(const Operand &matrix, Lines &lines) {
  const int inner = matrix.strides[1] == 1 ? 1 : 0;
  const int64_t pitch = std::max<int64_t>(matrix.strides[1 - inner], 1);
  lines.begin = reinterpret_cast<uintptr_t>(matrix.data);
  lines.pitch = pitch * sizeof(Real);
  lines.length = ((matrix.shape[inner] - 1) * matrix.strides[inner] + 1) * sizeof(Real);
  lines.end = lines.begin + (matrix.shape[1 - inner] - 1) * lines.pitch + lines.length;
  return lines.begin != 0 && lines.begin % sizeof(Real) == 0 &&
         (matrix.strides[0] | matrix.strides[1]) >= 0;
}

WIDEN_INLINE Selection select(widen_type type) {
  for (int index = 0; index < kCatalogue.count; ++index) {
    const Kernel &kernel = kCatalogue.kernels[index];
    if (kernel.spec.a == type) return {&kernel, small::best_code(kernel, available_targets())};
  }
  return {};
}

template <typename Real>
WIDEN_INLINE bool run_variant(const TargetCode &code, GemmVariant variant, Workspace workspace,
                              Real alpha, const Operand &a, const Operand &b, Real beta,
                              const Operand &out) {
  const auto [m, k] = a.shape;
  const int64_t n = b.shape[1];
  constexpr GemmSignature kScaled = [] {
    Spec spec;
    spec.alpha = 1;
    spec.c = kTypeOf<Real>;
    return GemmSignature(spec);
  }();
  GemmArguments call(kScaled, workspace);
  const GemmMatrix result{out.data, {m, out.strides[0]}, {n, 1}};
  call.matrix(GemmArgument::kA, {a.data, {m, a.strides[0]}, {k, a.strides[1]}});
  call.unpacked_b({b.data, {k, b.strides[0]}, {n, b.strides[1]}}, code.geometry.panel_columns);
  call.matrix(GemmArgument::kC, result);
  call[GemmArgument::kAlpha].scalar(alpha);
  call[GemmArgument::kBeta].scalar(beta);
  call[GemmArgument::kSteps].scalar(beta != 0 ? uint32_t{kStepC} : 0);
  call.matrix(GemmArgument::kOut, result);
  return call.run(code.pipelines[variant]);
}

template <typename Real>
bool run_tile(const Selection &selection, Real alpha, const Operand &a, const Operand &b, Real beta,
              const Operand &out) {
  const TargetCode &code = *selection.code;
  if (a.strides[1] != 1 && !reads_any_a(selection.kernel->spec, code.geometry)) return false;
  const GemmVariant variant =
      small::variant_for(selection, b.shape[1], b.shape[0], b.strides[1] == 1);
  alignas(kScratchAlignment) char workspace[small::kWorkspaceBytes];
  return run_variant(code, variant, {workspace, sizeof(workspace)}, alpha, a, b, beta, out);
}

// Half of a factorization's calls are of this kind.
template <typename Real>
bool run_row(const TargetCode &code, Real alpha, const Operand &a, const Operand &b, Real beta,
             const Operand &out) {
  const GemmVariant variant = b.strides[0] == 1 ? kGemmOneRowTransposed : kGemmFewRows;
  static constexpr widen_context kUsual{};
  Scratch scratch(kUsual);
  if ((b.strides[0] != 1 && b.strides[1] != 1) || !code.has(variant) ||
      scratch.reserve(kRowScratchBytes, nullptr) != WIDEN_OK) {
    return false;
  }
  const int64_t n = out.shape[1];
  const int64_t step = out.strides[1];
  auto *given = static_cast<Real *>(const_cast<void *>(out.data));
  auto *dense = step == 1 ? given : reinterpret_cast<Real *>(scratch.data());
  for (int64_t at = 0; step != 1 && beta != 0 && at < n; ++at) dense[at] = given[at * step];
  constexpr int64_t kCopyBytes = kLongestRow * sizeof(Real);
  if (!run_variant(code, variant, {scratch.data() + kCopyBytes, kRowScratchBytes - kCopyBytes},
                   alpha, a, b, beta, {dense, out.type, {1, n}, {n, 1}})) {
    return false;
  }
  for (int64_t at = 0; step != 1 && at < n; ++at) given[at * step] = dense[at];
  return true;
}

template <typename Real>
bool run(bool as_row, Real alpha, const Operand &a, const Operand &b, Real beta,
         const Operand &out) {
  Lines of_a;
  Lines of_b;
  Lines of_out;
  if (alpha == 0 || !read_lines<Real>(a, of_a) || !read_lines<Real>(b, of_b) ||
      !read_lines<Real>(out, of_out) || !of_out.lie_apart_from(of_a) ||
      !of_out.lie_apart_from(of_b)) {
    return false;
  }
  const Selection selection = select(kTypeOf<Real>);
  if (selection.code == nullptr) return false;
  return as_row ? run_row(*selection.code, alpha, a, b, beta, out)
                : run_tile(selection, alpha, a, b, beta, out);
}

bool has_one_thread() {
  int32_t threads = 0;
  return default_thread_count(threads, nullptr) == WIDEN_OK && threads == 1;
}

template <typename Real>
Real load(const void *stored) {
  Real value;
  memcpy(&value, stored, sizeof(value));
  return value;
}

}  // namespace

bool multiply_if_small(const void *alpha, const Operand &a, const Operand &b, const void *beta,
                       const Operand &out) {
  const auto [m, n] = out.shape;
  const int64_t k = a.shape[1];
  const bool as_tile = m <= kSmallExtent && n <= kSmallExtent && k <= kFloatBlock &&
                       m * n * k <= kMostProducts && out.strides[1] == 1;
  const bool as_row = m == 1 && (k >= kShortestRow || !as_tile) && std::max(n, k) <= kLongestRow &&
                      (n * k <= kMostRowProducts || has_one_thread());
  if (k == 0 || !(as_tile || as_row)) return false;
  if (a.type == WIDEN_F64) return run(as_row, load<double>(alpha), a, b, load<double>(beta), out);
  return a.type == WIDEN_F32 && run(as_row, load<float>(alpha), a, b, load<float>(beta), out);
}

}  // namespace widen::blas
