// A GEMM for Widen's runtime. Each block of threads sums one tile of the output, and then finishes
// and stores each total.
#include "generators/algorithms/gemm/epilogue.h"
#include "schedules/gpu/gemm/group_sums.h"
#include "schedules/gpu/gemm/records.h"
#include "schedules/gpu/gemm/sums.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {
namespace {

using namespace Halide;

// Halide::Parameters stand for tensors in the epilogue. This puts loads in their place.
class BindTensors : public Internal::IRGraphMutator {
 public:
  std::map<std::string, Expr> elements;
  Expr extent;  // of anything; it only hides a zero

 private:
  using IRGraphMutator::visit;
  Expr visit(const Internal::Call *call) override {
    return call->param.defined() ? elements.at(call->name) : IRGraphMutator::visit(call);
  }
  Expr visit(const Internal::Variable *variable) override {
    return variable->param.defined() && variable->param.is_buffer() ? extent : variable;
  }
};

class GemmKernel {
 public:
  GemmKernel(Kernel &kernel, const GemmTile &tile)
      : kernel_(kernel), spec_(kernel.spec), tile_(tile) {}

  void define() {
    if (spec_.quantize_a != 0) {
      GroupSums sums(kernel_, tile_);
      store_each(sums);
      return sums.schedule(kernel_.block_level());
    }
    TileSums sums(spec_, tile_, operands());
    store_each(sums);
    sums.schedule(kernel_.block_level(), kernel_.machine);
  }

 private:
  template <typename Sums>
  void store_each(const Sums &sums) {
    const int outputs = tile_.columns.extent() * tile_.rows.extent();
    const Expr output = kernel_.item * kThreads + kernel_.thread;
    const Expr column = output % tile_.columns.extent();
    const Expr row = output / tile_.columns.extent() % tile_.rows.extent();
    kernel_.define_work(
        finish(sums(column, row), line(kB, column), line(kA, row), output < outputs),
        (outputs + kThreads - 1) / kThreads);
  }

  // The row of A, or the column of B, at a place in this block's tile.
  Expr line(GemmTensor operand, const Expr &place) {
    return kernel_.block(operand == kA ? 1 : 0) * tile_.side_of(operand).extent() +
           kernel_.index(place);
  }
  Expr exists(GemmTensor operand, const Expr &line) {
    return line < kernel_.extent(operand == kA ? 1 : 0);
  }

  Expr vector_element(GemmTensor vector, widen_type type, GemmTensor along, const Expr &line) {
    return kernel_.load_optional(vector, storage_type(type), kernel_.offset(vector, 0, line),
                                 exists(along, line));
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

  Expr panel_stride() { return WIDEN_FIELD(kernel_, kernel_.index_type(), panel_stride); }

  Expr operand_offset(GemmTensor operand, const Expr &line, const Expr &k, const Expr &batch) {
    const Expr in_matrix = operand == kA ? kernel_.offset(kA, k, line)
                                         : kernel_.offset(kB, line % kPanelColumns, k) +
                                               line / kPanelColumns * panel_stride();
    return in_matrix + reduced_offset(operand, batch);
  }

  Expr lies_in_words(GemmTensor operand) {
    const int k_axis = operand == kA ? 0 : 1;
    Expr steps = kernel_.field(kernel_.index_type(), tensor_offset(operand)) |
                 kernel_.index(depth_) | kernel_.stride(operand, 1 - k_axis) |
                 kernel_.stride(operand, 2);
    for (int axis = 0; spec_.batch_reduce != 0 && axis < kMaxBatchRank; ++axis)
      steps = steps | reduced_stride(operand, axis);
    return (steps % kWordBytes | (kernel_.stride(operand, k_axis) ^ 1)) == 0;
  }

  TileOperands operands() {
    TileOperands operands;
    operands.conversions = kernel_.conversions();
    operands.depth = depth_;
    operands.batches = spec_.batch_reduce != 0 ? WIDEN_FIELD(kernel_, Int(32), batches) : 1;
    operands.element = [this](GemmTensor operand, const Expr &place, const Expr &k,
                              const Expr &batch, const Expr &within_depth) {
      const Expr at = line(operand, place);
      if (operand == kB && is_block(spec_.b)) return weight_at(kernel_, at, k);
      return Kernel::load(operand, storage_type(operand == kA ? spec_.a : spec_.b),
                          operand_offset(operand, at, k, batch),
                          within_depth && exists(operand, at));
    };
    operands.lies_in_words = [this](GemmTensor operand) { return lies_in_words(operand); };
    operands.word = [this](GemmTensor operand, const Expr &place, const Expr &k, const Expr &batch,
                           const Expr &within_depth) {
      const Expr at = line(operand, place);
      const Expr bytes = reinterpret<int64_t>(operand_offset(operand, at, k, batch));
      return Kernel::load(operand, UInt(64), kernel_.index(bytes / kWordBytes),
                          within_depth && exists(operand, at));
    };
    operands.zero_point = [this](GemmTensor operand, const Expr &place) {
      return operand == kA ? vector_element(kAZero, spec_.a, kA, line(kA, place))
                           : vector_element(kBZero, spec_.b, kB, line(kB, place));
    };
    operands.runs_along_k = [this](GemmTensor operand) {
      if (operand == kB && is_block(spec_.b))
        return WIDEN_FIELD(kernel_, Int(32), word_stride) == 4;
      return kernel_.stride(operand, operand == kA ? 0 : 1) == 1;
    };
    return operands;
  }

  Expr finish(const Expr &sum, const Expr &n, const Expr &m, const Expr &wanted) {
    const Expr inside = wanted && exists(kB, n) && exists(kA, m);
    BindTensors bind;
    bind.extent = depth_;
    const GemmInputs inputs = epilogue_inputs();
    if (spec_.c != 0) {
      bind.elements["C"] =
          kernel_.load_optional(kC, storage_type(spec_.c), kernel_.offset(kC, n, m), inside);
    }
    if (spec_.a_scale != 0) bind.elements["AScale"] = vector_element(kAScale, spec_.a_scale, kA, m);
    ColumnValues values;
    if (spec_.b_scale != 0) {
      values.scale = column_scale(inputs, vector_element(kBScale, spec_.b_scale, kB, n));
    }
    if (spec_.bias != 0)
      values.bias = column_bias(inputs, vector_element(kBias, spec_.bias, kB, n));
    return Kernel::store(kOut, kernel_.offset(kOut, n, m),
                         bind.mutate(epilogue(inputs, sum, 0, 0, values)), inside);
  }

  GemmInputs epilogue_inputs() {
    GemmInputs inputs;
    inputs.spec = spec_;
    inputs.conversions = kernel_.conversions();
    inputs.a = Halide::Parameter(storage_type(spec_.a), true, 2, "A");
    if (spec_.c != 0) inputs.c = Halide::Parameter(storage_type(spec_.c), true, 2, "C");
    if (spec_.a_scale != 0) {
      inputs.a_scale = Halide::Parameter(storage_type(spec_.a_scale), true, 1, "AScale");
    }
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
