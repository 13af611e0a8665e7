#include "apps/blas/short_path.h"

#include <algorithm>

#include "runtime/ops/gemm/small.h"

namespace widen::blas {
namespace {

constexpr int64_t kMostProducts = int64_t{kSmallExtent} * kSmallExtent * kSmallExtent;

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
    if (kernel.spec.a == type) return {&kernel, small::best_level(kernel, available_targets())};
  }
  return {};
}

template <typename Real, widen_type kType>
bool run(Real alpha, const Operand &a, const Operand &b, Real beta, const Operand &out) {
  Lines of_a;
  Lines of_b;
  Lines of_out;
  if (alpha == 0 || !read_lines<Real>(a, of_a) || !read_lines<Real>(b, of_b) ||
      !read_lines<Real>(out, of_out) || !of_out.lie_apart_from(of_a) ||
      !of_out.lie_apart_from(of_b)) {
    return false;
  }
  const Selection selection = select(kType);
  if (selection.level == nullptr) return false;
  const Geometry &geometry = selection.level->geometry;
  if (a.strides[1] != 1 && !reads_any_a(selection.kernel->spec, geometry)) return false;
  const auto [m, k] = a.shape;
  const int64_t n = b.shape[1];
  const int64_t width = geometry.panel_columns;
  const GemmVariant variant = small::variant_for(selection, n, k, b.strides[1] == 1);

  alignas(kScratchAlignment) char workspace[small::kWorkspaceBytes];
  PipelineCall call({workspace, sizeof(workspace)});
  constexpr GemmSignature kScaled = [] {
    Spec spec;
    spec.alpha = 1;
    spec.c = kType;
    return GemmSignature(spec);
  }();
  using Argument = GemmArgument;
  const auto at = [&](Argument which) -> PipelineCall & { return call.at(kScaled.place(which)); };
  at(Argument::kA).buffer(a.data, {{k, a.strides[1]}, {m, a.strides[0]}});
  at(Argument::kB).buffer(b.data, {{n, b.strides[1]}, {k, b.strides[0]}});
  at(Argument::kPanels).buffer(b.data, {{width, 1}, {k, b.strides[0]}, {n, width}});
  at(Argument::kColumnSums).buffer(nullptr, {{n, 1}});
  at(Argument::kBIsPacked).scalar(false);
  at(Argument::kC).buffer(out.data, {{n, 1}, {m, out.strides[0]}});
  at(Argument::kAlpha).scalar(alpha);
  at(Argument::kBeta).scalar(beta);
  at(Argument::kSteps).scalar(beta != 0 ? uint32_t{kStepC} : 0);
  at(Argument::kOut).buffer(out.data, {{n, 1}, {m, out.strides[0]}});
  return call.run(selection.level->pipelines[variant]);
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
  if (m > kSmallExtent || n > kSmallExtent || k == 0 || k > kFloatBlock ||
      m * n * k > kMostProducts || out.strides[1] != 1) {
    return false;
  }
  if (a.type == WIDEN_F64)
    return run<double, WIDEN_F64>(load<double>(alpha), a, b, load<double>(beta), out);
  return a.type == WIDEN_F32 &&
         run<float, WIDEN_F32>(load<float>(alpha), a, b, load<float>(beta), out);
}

}  // namespace widen::blas
