#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/harness/gemm/problem.h"
#include "apps/harness/values.h"
#include "runtime/tables/extents.h"
#include "runtime/tables/gemm_variants.h"

namespace widen::harness {
namespace {

// For a kernel without an instruction set.
constexpr Geometry kSomeGeometry = {
    .lanes = 8, .tile_rows = 6, .panel_columns = 32, .step_length = 4, .packed_bytes = 0};

// The same values, with no gaps. What was contiguous still is.
Tensor made_dense(const Tensor &matrices) {
  const bool transposed = matrices.strides().end()[-2] == 1 && matrices.strides().back() != 1;
  const Tensor rows = transposed ? matrices.with_axes_swapped() : matrices;
  const Tensor dense(rows.type(), rows.shape());
  const std::vector<char *> from = rows.elements();
  size_t next = 0;
  for (char *to : dense.elements()) std::copy_n(from[next++], info(rows.type()).bytes(), to);
  dense.memory().forbid_writes();
  return transposed ? dense.with_axes_swapped() : dense;
}

// The kernel's spec, less some of the steps that it permits.
Spec draw_call(const Spec &kernel, Random &random) {
  Spec call = kernel;
  if (call.activation == kAnyActivation) {
    call.activation =
        random.pick({WIDEN_ACTIVATION_NONE, WIDEN_ACTIVATION_RELU, WIDEN_ACTIVATION_GELU});
    if (epilogue_type(kernel) == WIDEN_F32 && random.one_in(4))
      call.activation = random.pick({WIDEN_ACTIVATION_SILU, WIDEN_ACTIVATION_GELU_TANH});
  }
  if (longest_sum(call) < std::max(call.k, 1)) call.a_zero = call.b_zero = 0;
  const int64_t odds_to_skip = random.pick({1, 2, 3, 100});
  for (const SpecKey &key : spec_keys()) {
    if (key.match != SpecKey::kPermits || call.*key.field == 0) continue;
    Spec shorter = call;
    shorter.*key.field = 0;
    if (random.one_in(odds_to_skip) && covers(kernel, shorter)) call = shorter;
  }
  if (random.one_in(4)) call.order = WIDEN_ORDER_FIXED;
  return call;
}

class GemmDrawing {
 public:
  GemmDrawing(const Spec &kernel, Random &random)
      : random_(random), call_(draw_call(kernel, random)) {}

  GemmProblem draw(const Sizes &sizes) {
    const Geometry tile = sizes.geometries.empty() ? kSomeGeometry : random_.pick(sizes.geometries);
    sizes.large ? draw_large_extents(tile) : draw_small_extents(tile);
    if (sizes.dense) {
      m_ = 4 * random_.between(1, 6);
      n_ = round_up(n_, 4);
      k_ = round_up(k_, 8);
    }
    if (call_.m != 0) m_ = call_.m;
    if (call_.n != 0) n_ = call_.n;
    k_ = round_up(k_, info(call_.b).record_elements);
    k_ = call_.k != 0 ? call_.k : std::min(k_, longest_sum(call_));
    draw_batches(sizes.large);
    // The bound of order=any says nothing about overflow or NaN.
    tame_ = call_.order == WIDEN_ORDER_ANY;
    gemm_.quantize_a = call_.quantize_a != 0;
    draw_operands(sizes.dense);
    draw_scales();
    draw_addends();
    draw_gate();
    draw_limits();
    gemm_.accumulator = call_.acc == default_accumulator(call_) ? WIDEN_NO_TYPE : call_.acc;
    gemm_.order = call_.order;
    gemm_.activation = call_.activation;
    return gemm_;
  }

 private:
  int64_t around(int64_t unit) {
    if (random_.one_in(40)) return 0;
    if (random_.one_in(3)) return random_.between(1, std::max<int64_t>(unit, 4));
    return random_.near_multiple(unit, 3);
  }

  void draw_small_extents(const Geometry &tile) {
    m_ = around(tile.tile_rows);
    n_ = around(random_.pick({tile.lanes, tile.lanes, tile.panel_columns}));
    k_ = around(random_.pick<int64_t>({tile.step_length, tile.lanes, 32}));
    if (random_.one_in(5)) {
      k_ = random_.near_multiple(block_length(call_), 3);
      k_ += random_.pick({0, 0, 2, 77});
      n_ = std::min<int64_t>(n_, tile.panel_columns + 1);
    }
  }

  // One or two extents are long enough to cross cache blocks.
  void draw_large_extents(const Geometry &tile) {
    const auto long_extent = [&](int64_t unit, int64_t low, int64_t high) {
      const int64_t multiple = random_.between(low, high) / unit * unit;
      return multiple + random_.pick<int64_t>({-1, 0, 1, unit / 2});
    };
    m_ = random_.near_multiple(tile.tile_rows, 3);
    n_ = random_.near_multiple(tile.panel_columns, 1);
    k_ = random_.near_multiple(kFloatBlock, 1);
    switch (random_.between(0, 5)) {
      case 0: m_ = long_extent(tile.tile_rows, 250, 700); break;
      case 1: n_ = long_extent(tile.panel_columns, 600, 2200); break;
      case 2:
        n_ += tile.panel_columns;
        k_ = long_extent(kFloatBlock, 2000, 9000);
        break;
      case 3:
        m_ = long_extent(tile.tile_rows, 200, 400);
        n_ = long_extent(tile.panel_columns, 300, 700);
        k_ = random_.between(17, 70);
        break;
      case 4:
        m_ = random_.between(1, 4);
        n_ = long_extent(tile.panel_columns, 200, 600);
        k_ = long_extent(kFloatBlock, 500, 2500);
        break;
      default:
        m_ = long_extent(tile.tile_rows, 100, 300);
        n_ = random_.between(1, tile.lanes + 1);
        k_ = long_extent(kFloatBlock, 1000, 5000);
    }
  }

  void draw_batches(bool large) {
    gemm_.batch_reduce = call_.batch_reduce != 0;
    if (!gemm_.batch_reduce && !random_.one_in(4)) return;
    batches_.resize(large ? 1 : random_.pick({1, 1, 2, 3}));
    for (int64_t &extent : batches_) extent = random_.between(1, large ? 2 : 3);
    if (random_.one_in(30)) batches_[0] = 0;
    if (gemm_.batch_reduce && element_count(batches_) * k_ > longest_sum(call_)) batches_ = {1};
    if (!gemm_.batch_reduce) out_batches_ = batches_;
  }

  // Batch axes that broadcast to `batches`, and then `last`.
  Shape batched(Shape batches, const Shape &last) {
    if (random_.one_in(3)) {
      const int64_t dropped = random_.between(0, static_cast<int64_t>(batches.size()));
      batches.erase(batches.begin(), batches.begin() + dropped);
      for (int64_t &extent : batches) extent = random_.one_in(3) ? 1 : extent;
    }
    batches.insert(batches.end(), last.begin(), last.end());
    return batches;
  }

  void fill_input(const Tensor &tensor, Values values) {
    fill(tensor, tame_ && values != Values::kSmall ? Values::kOrdinary : values, random_);
    if (!tame_ && random_.one_in(6)) add_specials(tensor, random_);
  }

  Tensor input(widen_type type, const Shape &shape, Values values,
               std::optional<int> unit_axis = std::nullopt) {
    Tensor tensor = draw_layout(random_, type, shape, Role::kInput, unit_axis);
    fill_input(tensor, values);
    tensor.memory().forbid_writes();
    return tensor;
  }

  // One value for each row or column, or one for all. Absent if `type` is.
  Tensor vector(widen_type type, int64_t length, Values values) {
    if (type == WIDEN_NO_TYPE) return {};
    return input(type, random_.one_in(4) ? Shape{} : batched(out_batches_, {length}), values);
  }

  void draw_operands(bool dense) {
    const auto unit_axis = [](int32_t layout, int32_t plain, int32_t transposed) {
      if (layout != plain && layout != transposed) return std::optional<int>();
      return std::optional(layout == plain ? -1 : -2);
    };
    values_ = random_.pick({Values::kOrdinary, Values::kOrdinary, Values::kOrdinary, Values::kSmall,
                            Values::kSmall, Values::kTiny, Values::kExtreme});
    gemm_.packs_b = call_.b_layout == kPackedB || (call_.b_layout == kAnyB && random_.one_in(3));
    gemm_.a = input(call_.a, batched(batches_, {m_, k_}), values_,
                    unit_axis(call_.a_layout, kRowMajorA, kTransposedA));
    const Shape b_shape = gemm_.packs_b ? Shape{k_, n_} : batched(batches_, {k_, n_});
    gemm_.b = input(call_.b, b_shape, random_.one_in(5) ? Values::kOrdinary : values_,
                    is_block(call_.b) ? -2 : unit_axis(call_.b_layout, kRowMajorB, kTransposedB));
    for (Tensor *operand : {&gemm_.a, &gemm_.b}) {
      if (dense && !is_block(operand->type())) *operand = made_dense(*operand);
    }
    gemm_.a_zero = vector(call_.a_zero != 0 ? call_.a : WIDEN_NO_TYPE, m_, values_);
    gemm_.b_zero = vector(call_.b_zero != 0 ? call_.b : WIDEN_NO_TYPE, n_, values_);
    Shape out_shape = out_batches_;
    out_shape.insert(out_shape.end(), {m_, n_});
    gemm_.out = draw_layout(random_, call_.out, out_shape, Role::kOutput);
  }

  // Brings a typical sum down to about 10, so that narrow outputs do not all saturate.
  double shrinking_factor() const {
    double typical = std::sqrt(static_cast<double>(k_ + 1));
    for (const widen_type type : {call_.a, call_.b}) {
      if (is_integer(type) && values_ != Values::kSmall) {
        typical *= static_cast<double>(info(type).highest()) / 2;
      }
    }
    return 10 / typical;
  }

  void draw_scales() {
    const double factor = random_.one_in(3) ? 0.25 : shrinking_factor();
    if (call_.scale != 0) gemm_.scale = factor;
    if (call_.alpha != 0) {
      gemm_.alpha = random_.pick({1.0, -1.0, 0.5, 0.1, -1.7, 1.0 / 3, 3.0, 0.0});
      if (!gemm_.scale && random_.one_in(2)) *gemm_.alpha *= factor;
    }
    gemm_.a_scale = vector(call_.a_scale, m_, Values::kOrdinary);
    gemm_.b_scale = vector(call_.b_scale, n_, Values::kOrdinary);
  }

  void draw_addends() {
    const Values values = random_.pick({Values::kOrdinary, Values::kOrdinary, values_});
    gemm_.bias = vector(call_.bias, n_, values);
    if (call_.c == WIDEN_NO_TYPE) return;
    if (call_.c == call_.out && random_.one_in(2)) {
      gemm_.c = gemm_.out;
      fill_input(gemm_.c, values);
    } else {
      const Shape last = random_.pick<Shape>({{m_, n_}, {m_, n_}, {m_, n_}, {1, n_}, {m_, 1}});
      gemm_.c = input(call_.c, batched(out_batches_, last), values);
    }
    if (random_.one_in(4)) return;
    const bool exact = is_integer(call_.c) && is_integer(call_.acc);
    gemm_.beta = exact ? random_.pick({1.0, 1.0, 0.0}) : random_.pick({1.0, 0.0, -0.5, 0.3, 2.0});
  }

  void draw_gate() {
    if (call_.gate == WIDEN_NO_TYPE) return;
    if (call_.gate == call_.out && !tame_ && random_.one_in(3)) {
      gemm_.gate = gemm_.out;
      return fill_input(gemm_.gate, Values::kOrdinary);
    }
    const Shape last = random_.pick<Shape>({{m_, n_}, {m_, n_}, {1, n_}, {m_, 1}});
    gemm_.gate = input(call_.gate, batched(out_batches_, last), Values::kOrdinary);
  }

  void draw_limits() {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (call_.clamp != 0) {
      const int64_t sides = random_.between(0, 3);
      if (sides != 0) gemm_.clamp_min = random_.pick({0.0, -0.0, -6.0, -2.7, -9000.0, -kInfinity});
      if (sides != 1) gemm_.clamp_max = random_.pick({6.0, 0.1, 20.5, 9000.0, 1e30, kInfinity});
    }
    if (call_.out_zero != 0) {
      const TypeInfo &out = info(call_.out);
      gemm_.out_zero = random_.pick<int64_t>({1, 3, 100, 127, out.lowest(), out.highest()});
    }
  }

  Random &random_;
  const Spec call_;
  GemmProblem gemm_;
  int64_t m_ = 0, n_ = 0, k_ = 0;
  Shape batches_, out_batches_;
  Values values_ = Values::kOrdinary;
  bool tame_ = false;
};

}  // namespace

GemmProblem draw_gemm(const Spec &spec, const Sizes &sizes, Random &random) {
  return GemmDrawing(spec, random).draw(sizes);
}

}  // namespace widen::harness
