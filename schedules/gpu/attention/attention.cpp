// Three kernels, between which a band's row of weights stays in device memory:
//
//   scores:   Q by K, as a GEMM's tile
//   weights:  a block for each row, as in a softmax; in the scores' place, and not yet divided
//   sums:     those by V, as a GEMM's tile, times the inverse of their sum
//
// Each stops at the causal edge of its kEdgeRows rows. Where a sum can overflow, the last kernel
// runs again on a scaled V, and only those rows work that have noted the need.
#include "generators/algorithms/attention/algorithm.h"
#include "generators/formats/range.h"
#include "runtime/tables/headroom.h"
#include "schedules/gpu/gemm/matrices.h"
#include "schedules/gpu/rows.h"

namespace widen::gpu {
namespace {

using namespace Halide;

class AttentionKernel {
 public:
  explicit AttentionKernel(Kernel &kernel) : kernel_(kernel), spec_(kernel.spec) {
    inputs_.spec = spec_;
    inputs_.conversions = kernel.conversions();
    inputs_.heads = WIDEN_FIELD(kernel, Int(32), heads);
    inputs_.keys = WIDEN_FIELD(kernel, Int(32), keys);
    // Without an edge, the first position sees every key.
    inputs_.causal = Internal::const_true();
    inputs_.first_seen = WIDEN_FIELD(kernel, Int(32), first_seen);
    inputs_.scale = WIDEN_FIELD(kernel, Float(32), scale);
    inputs_.has_mask = kernel.has_tensor(kMask);
  }

  std::pair<int, int> define_scores(bool few) {
    GemmTile tile = tile_for(few);
    // A head is too short for blocks side by side.
    if (few) tile = {{kThreads, 1}, tile.rows, 1, 1, tile.steps};
    const Expr is_seen =
        cast<int32_t>(line_at(kernel_, tile, kB, 0)) < edge(line_at(kernel_, tile, kA, 0));
    const auto query = [this](const Expr &row, const Expr & /*batch*/) {
      return of_query(kQueries, 0, row);
    };
    const TileOperands operands = operands_of(
        kernel_, tile, select(is_seen, WIDEN_FIELD(kernel_, Int(32), count), 0),
        {kQueries, spec_.query, query, kernel_.stride(kQueries, 0)}, lines_of(kKeys, spec_.key, 1));
    return multiply(spec_.query, spec_.key, tile, operands,
                    [&](const Expr &sum, const Expr &key, const Expr &row, const Expr &inside) {
                      return Kernel::store(kBandWeights, kernel_.offset(kBandWeights, key, row),
                                           sum, inside && is_seen);
                    });
  }

  std::pair<int, int> define_weights() {
    kernel_.is_strict = true;
    const Expr row = kernel_.block(1);
    const Expr length = max(edge(row), 1);
    const auto added = [&](const Expr &key) {
      if (spec_.mask == 0) return Expr();
      return kernel_.load_optional(kMask, storage_type(spec_.mask), of_query(kMask, key, row),
                                   key < inputs_.keys);
    };
    const auto place = [&](const Expr &key) { return kernel_.offset(kBandWeights, key, row); };
    const Var only("only");
    const RowValues scores{{only}, length, [&](const Expr &key) {
                             const Expr product =
                                 Kernel::load(kBandWeights, Float(32), place(key), key < length);
                             return inputs_.score(product, key, cast<int32_t>(row), added(key));
                           }};
    const RowLargest peak(scores, kThreads);
    const Var position = RowVars().position;
    Func weights("weights");
    weights(position, only) =
        inputs_.marked(softmax_weight(scores, peak), position, cast<int32_t>(row), added(position));
    const RowSum sum(rows_in(weights, scores), false);
    Func inverse("inverse");
    inverse(only) = AttentionInputs::inverse_of_marked(sum);

    const Expr key = kernel_.item * kThreads + kernel_.thread;
    kernel_.define_work(
        Kernel::store(kBandWeights, place(key), weights(key, 0), key < length) +
            Kernel::store(kInverses, kernel_.offset(kInverses, 0, row), inverse(0), key == 0) +
            Kernel::store(kInverses, kernel_.offset(kInverses, 1, row), 0.0F, key == 0),
        (length + kThreads - 1) / kThreads);
    schedule_largest(kernel_, peak);
    schedule_sum(kernel_, inverse, sum);
    return {1, 1};
  }

  std::pair<int, int> define_sums(bool few) {
    const GemmTile tile = tile_for(few);
    const Expr top = line_at(kernel_, tile, kA, 0);
    const bool may_overflow = sum_may_overflow(spec_.value, WIDEN_F32);
    const Expr is_second = may_overflow ? inputs_.scale < 1 : Internal::const_false();
    const Expr note = kernel_.offset(kInverses, 1, top);
    const Expr is_idle =
        is_second && bits_of(Kernel::load(kInverses, Float(32), note, is_second)) == 0;
    TileOperands operands =
        operands_of(kernel_, tile, select(is_idle, 0, edge(top)),
                    lines_of(kBandWeights, WIDEN_F32, 1), lines_of(kValues, spec_.value, 0));
    operands.skips_minus_zero = true;
    if (may_overflow) operands.b_scale = inputs_.scale;
    const auto store = [&](const Expr &sum, const Expr &column, const Expr &row,
                           const Expr &inside) {
      const Expr inverse =
          Kernel::load(kInverses, Float(32), kernel_.offset(kInverses, 0, row), inside);
      const Expr place = of_query(kAttended, column, row);
      const Expr average = AttentionInputs::average(sum, inverse);
      if (!may_overflow) return Kernel::store(kAttended, place, inputs_.stored(average), inside);
      const Expr first =
          Kernel::load(kAttended, storage_type(spec_.out), place, inside && is_second);
      // By its stored bits: in a comparison, Halide takes a widened f16 to be finite.
      const Expr infinity =
          Internal::make_const(bits_of(first).type(), info(spec_.out).infinity_code());
      const Expr is_done = is_second && (bits_of(first) & infinity) != infinity;
      const Expr result =
          select_exactly(is_second, AttentionInputs::average_from_scaled(sum, inverse), average);
      return Kernel::store(kAttended, place, inputs_.stored(result),
                           inside && !is_idle && !is_done) +
             Kernel::store(kInverses, note, 1.0F, inside && !is_second && !is_finite_float(sum));
    };
    return multiply(WIDEN_F32, spec_.value, tile, operands, store);
  }

 private:
  static Spec product_of(widen_type a, widen_type b) {
    Spec product;
    product.a = a;
    product.b = b;
    product.acc = WIDEN_F32;
    return product;
  }

  GemmTile tile_for(bool few) const {
    Tuning square;
    square.tile_rows = square.tile_vectors = few ? 0 : kEdgeRows / 16;
    return choose_tile(product_of(WIDEN_F32, WIDEN_F32), kernel_.machine, few ? kFewRows : kTiled,
                       square);
  }

  // The keys that a row's kernels take.
  Expr edge(const Expr &row) {
    return max(inputs_.keys_seen(cast<int32_t>(min(row | (kEdgeRows - 1), kernel_.extent(1) - 1))),
               0);
  }

  Expr of_query(AttentionTensor tensor, const Expr &column, const Expr &row) {
    const Expr heads = cast<uint32_t>(inputs_.heads);
    const Expr stride = kernel_.field(kernel_.index_type(),
                                      offsetof(Arguments, head_strides) + tensor * sizeof(int64_t));
    return kernel_.offset(tensor, column, cast<uint32_t>(row) / heads) +
           kernel_.index(cast<uint32_t>(row) % heads) * stride;
  }

  // Its lines lie along `axis`, and k along the other.
  Matrix lines_of(AttentionTensor tensor, widen_type type, int axis) {
    const auto offset = [this, tensor, axis](const Expr &line, const Expr & /*batch*/) {
      return axis == 0 ? kernel_.offset(tensor, line, 0) : kernel_.offset(tensor, 0, line);
    };
    return {tensor, type, offset, kernel_.stride(tensor, 1 - axis)};
  }

  template <typename Store>
  std::pair<int, int> multiply(widen_type a, widen_type b, const GemmTile &tile,
                               const TileOperands &operands, const Store &store) {
    TileSums sums(product_of(a, b), tile, operands);
    store_each(kernel_, tile, sums, store);
    sums.schedule(kernel_.block_level(), kernel_.machine);
    return {tile.columns.extent(), tile.rows.extent()};
  }

  Kernel &kernel_;
  const Spec &spec_;
  AttentionInputs inputs_;
};

}  // namespace

std::pair<int, int> schedule_attention(Kernel &kernel, int variant, const Tuning & /*tuning*/) {
  AttentionKernel attention(kernel);
  if (variant == kWeights) return attention.define_weights();
  if (variant < kWeights) return attention.define_scores(variant == kFewScores);
  return attention.define_sums(variant == kFewSums);
}

}  // namespace widen::gpu
