// A GEMM for Widen's runtime. Each block of threads sums one tile of the output, and then finishes
// and stores each total.
#include "generators/algorithms/gemm/epilogue.h"
#include "schedules/gpu/gemm/group_sums.h"
#include "schedules/gpu/gemm/matrices.h"

namespace widen::gpu {
namespace {

using namespace Halide;

class GemmKernel {
 public:
  GemmKernel(Kernel &kernel, const GemmTile &tile)
      : kernel_(kernel), spec_(kernel.spec), tile_(tile) {}

  void define() {
    const auto store = [this](const auto &...arguments) { return finish(arguments...); };
    if (spec_.quantize_a != 0) {
      GroupSums sums(kernel_, tile_);
      store_each(kernel_, tile_, sums, store);
      return sums.schedule(kernel_.block_level());
    }
    TileSums sums(spec_, tile_, operands());
    store_each(kernel_, tile_, sums, store);
    sums.schedule(kernel_.block_level(), kernel_.machine);
  }

 private:
  Expr vector_element(GemmTensor vector, widen_type type, GemmTensor along, const Expr &line) {
    return kernel_.load_optional(vector, storage_type(type), kernel_.offset(vector, 0, line),
                                 has_line(kernel_, along, line));
  }

  static size_t reduced_axis(int axis) {
    return offsetof(Arguments, reduced_axes) + axis * sizeof(Arguments::reduced_axes[0]);
  }
  Expr reduced_stride(GemmTensor operand, int axis) {
    return kernel_.field(kernel_.index_type(),
                         reduced_axis(axis) + (operand == kA ? 1 : 2) * sizeof(int64_t));
  }
  Expr reduced_offset(GemmTensor operand, const Expr &batch) {
    Expr offset = kernel_.index(0);
    Expr rest = cast<uint32_t>(batch);
    for (int axis = 0; spec_.batch_reduce != 0 && axis < kMaxBatchRank; ++axis) {
      const Expr extent = kernel_.field(UInt(32), reduced_axis(axis));
      offset += kernel_.index(rest % extent) * reduced_stride(operand, axis);
      rest /= extent;
    }
    return offset;
  }

  TileOperands operands() {
    const auto row = [this](const Expr &m, const Expr &batch) {
      return kernel_.offset(kA, 0, m) + reduced_offset(kA, batch);
    };
    const auto column = [this](const Expr &n, const Expr &batch) {
      return kernel_.offset(kB, n % kPanelColumns, 0) + reduced_offset(kB, batch) +
             n / kPanelColumns * WIDEN_FIELD(kernel_, kernel_.index_type(), panel_stride);
    };
    TileOperands operands =
        operands_of(kernel_, tile_, depth_, {kA, spec_.a, row, kernel_.stride(kA, 0)},
                    {kB, spec_.b, column, kernel_.stride(kB, 1)});
    if (spec_.batch_reduce != 0) operands.batches = WIDEN_FIELD(kernel_, Int(32), batches);
    operands.zero_point = [this](GemmTensor operand, const Expr &place) {
      return vector_element(operand == kA ? kAZero : kBZero, operand == kA ? spec_.a : spec_.b,
                            operand, line_at(kernel_, tile_, operand, place));
    };
    if (!is_block(spec_.b)) return operands;
    operands.runs[1] = {};
    operands.element = [this, plain = operands.element](GemmTensor operand, const Expr &place,
                                                        const Expr &k, const auto &...rest) {
      if (operand == kA) return plain(operand, place, k, rest...);
      return record_at(kernel_, line_at(kernel_, tile_, kB, place), k, Reading::kBytes)
          .weight(cast<int32_t>(k % info(spec_.b).record_elements));
    };
    return operands;
  }

  Expr finish(const Expr &sum, const Expr &n, const Expr &m, const Expr &inside) {
    const GemmInputs inputs = epilogue_inputs();
    const auto element = [&](GemmTensor matrix, widen_type type) {
      return kernel_.load_optional(matrix, storage_type(type), kernel_.offset(matrix, n, m),
                                   inside);
    };
    EpilogueValues values;
    if (spec_.c != 0) values.c = element(kC, spec_.c);
    if (spec_.gate != 0) values.gate = element(kGate, spec_.gate);
    if (spec_.a_scale != 0) values.a_scale = vector_element(kAScale, spec_.a_scale, kA, m);
    if (spec_.b_scale != 0)
      values.b_scale = column_scale(inputs, vector_element(kBScale, spec_.b_scale, kB, n));
    if (spec_.bias != 0)
      values.bias = column_bias(inputs, vector_element(kBias, spec_.bias, kB, n));
    return Kernel::store(kOut, kernel_.offset(kOut, n, m), epilogue(inputs, sum, n, m, values),
                         inside);
  }

  GemmInputs epilogue_inputs() {
    GemmInputs inputs;
    inputs.spec = spec_;
    inputs.conversions = kernel_.conversions();
    inputs.k = depth_;
    const Type scalar = storage_type(epilogue_type(spec_));
    inputs.scale = WIDEN_FIELD(kernel_, scalar, scale);
    inputs.alpha = WIDEN_FIELD(kernel_, scalar, alpha);
    inputs.beta = WIDEN_FIELD(kernel_, scalar, beta);
    inputs.clamp_min = WIDEN_FIELD(kernel_, scalar, clamp_min);
    inputs.clamp_max = WIDEN_FIELD(kernel_, scalar, clamp_max);
    if (spec_.out_zero != 0) inputs.out_zero = WIDEN_FIELD(kernel_, Int(64), out_zero);
    inputs.steps = WIDEN_FIELD(kernel_, UInt(32), steps);
    return inputs;
  }

  Kernel &kernel_;
  const Spec &spec_;
  const GemmTile tile_;
  const Expr depth_ = WIDEN_FIELD(kernel_, Int(32), count);
};

}  // namespace

std::pair<int, int> schedule_gemm(Kernel &kernel, int variant, const Tuning &tuning) {
  if (variant == kRounding) return schedule_rounding(kernel);
  const GemmTile tile =
      choose_tile(kernel.spec, kernel.machine, static_cast<GemmVariant>(variant), tuning);
  GemmKernel(kernel, tile).define();
  return {tile.columns.extent(), tile.rows.extent()};
}

}  // namespace widen::gpu
