// Three kernels, between which a band's row of weights stays in device memory:
//
//   scores:   Q by K, as a GEMM's tile
//   weights:  a block for each row, as in a softmax; in the scores' place, and not yet divided
//   sums:     those by V, as a GEMM's tile, times the inverse of their sum
//
// Each stops at the causal edge of its kEdgeRows rows. Where a sum can overflow, the last kernel
// runs again on a scaled V, and only those rows work that have noted the need.
//
// The rows of a tile must count their blocks of keys alike. So with a mask, one more kernel finds
// each row's keys, and another sums the rows whose keys are no run from the first, with a thread
// for each result.
#include "generators/algorithms/attention/algorithm.h"
#include "generators/formats/range.h"
#include "runtime/tables/headroom.h"
#include "schedules/gpu/gemm/matrices.h"
#include "schedules/gpu/rows.h"
#include "schedules/gpu/rows_visible.h"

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
    inputs_.softcap = WIDEN_FIELD(kernel, Float(32), alpha);
    inputs_.has_softcap = bits_of(inputs_.softcap) != 0;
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

  std::pair<int, int> define_visible_keys() {
    const Expr row = kernel_.block(1);
    define_visible(kernel_, kVisibleKeys, keys_seen(row),
                   [&](const Expr &key) { return hides(spec_.mask, added(key, row)); });
    return {1, 1};
  }

  std::pair<int, int> define_weights() {
    kernel_.is_strict = true;
    const Expr row = kernel_.block(1);
    const Expr length = max(edge(row), 1);
    const auto place = [&](const Expr &key) { return kernel_.offset(kBandWeights, key, row); };
    const Var only("only");
    const RowValues by_key{{only}, length, [&](const Expr &key) {
                             const Expr product =
                                 Kernel::load(kBandWeights, Float(32), place(key), key < length);
                             return inputs_.biased(inputs_.scaled(product),
                                                   is_float(spec_.mask) ? added(key, row) : Expr());
                           }};
    const Visible keys = visible(row);
    const RowValues scores = keys.padded(by_key, -INFINITY);
    const RowLargest peak(scores, kThreads, sink(row));
    const Var position = RowVars().position;
    Func weights("weights");
    weights(position, only) = softmax_weight(scores, peak);
    const RowSum sum(rows_in(weights, scores), false);
    Func inverse("inverse");
    inverse(only) = select_exactly(
        keys.count > 0, AttentionInputs::inverse_with_sink(sum, peak.largest(only), sink(row)),
        0.0F);

    // A tile passes over -0. Halide's constants do not tell that from +0, so it is made at run
    // time.
    const Expr minus_zero = reinterpret<float>((inputs_.opaque_zero() + 1) << 31);
    const Expr number = kernel_.item * kThreads + kernel_.thread;
    const Expr counts = number < keys.count;
    kernel_.define_work(
        Kernel::store(kBandWeights, place(keys.position(number)),
                      select_exactly(counts, weights(number, 0), minus_zero),
                      counts || (is_prefix(row) && number < length)) +
            Kernel::store(kInverses, kernel_.offset(kInverses, 0, row), inverse(0), number == 0) +
            Kernel::store(kInverses, kernel_.offset(kInverses, 1, row), 0.0F, number == 0),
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
        !is_prefix(top / kEdgeRows * kEdgeRows) ||
        (is_second && bits_of(Kernel::load(kInverses, Float(32), note, is_second)) == 0);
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
      if (!may_overflow)
        return Kernel::store(kAttended, place, inputs_.stored(average), inside && !is_idle);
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

  std::pair<int, int> define_gathered_sums() {
    kernel_.is_strict = true;
    constexpr int kColumns = 64;
    constexpr int kRows = kThreads / kColumns;
    const Var thread = kernel_.thread;
    const Expr column = kernel_.block(0) * kColumns + kernel_.index(thread % kColumns);
    const Expr own = kernel_.block(1) * kRows + kernel_.index(thread / kColumns);
    const Expr row = min(own, kernel_.extent(1) - 1);
    const Expr is_wanted = column < kernel_.extent(0) && own < kernel_.extent(1) &&
                           !(is_prefix(row) && is_prefix(row / kEdgeRows * kEdgeRows));
    const Visible keys = VisibleRow(kernel_, kVisibleKeys, row);
    Func count("count");
    count(thread) = select(is_wanted, keys.count, 0);

    // Where a sum may overflow, its twin has V times kHeadroom.
    const Var twin("twin");
    const bool may_overflow = sum_may_overflow(spec_.value, WIDEN_F32);
    const auto load = [](AttentionTensor tensor, widen_type type, const Expr &offset) {
      return Kernel::load(tensor, storage_type(type), offset, Internal::const_true());
    };
    Products products = inputs_.products(count(thread));
    products.at = {twin, thread};
    products.a = [&](const Term &term) {
      return load(kBandWeights, WIDEN_F32,
                  kernel_.offset(kBandWeights, keys.position(term.step), row));
    };
    products.b = [&](const Term &term) {
      const Expr value = inputs_.as_f32(
          spec_.value,
          load(kValues, spec_.value, kernel_.offset(kValues, column, keys.position(term.step))));
      return select_exactly(twin == 0, value, strict_float(value * float{kHeadroom}));
    };
    BlockSums blocks = multiply_accumulate(products);
    // The blocks past the last visible key add 0.
    products.depth = max(inputs_.keys, 1);
    Total total = add_blocks(products, blocks);

    const Expr inverse = load(kInverses, WIDEN_F32, kernel_.offset(kInverses, 0, row));
    Expr average = AttentionInputs::average(total({0, thread}), inverse);
    if (may_overflow) {
      average = select_exactly(is_finite_float(total({0, thread})), average,
                               AttentionInputs::average_from_scaled(total({1, thread}), inverse));
    }
    kernel_.define_work(Kernel::store(kAttended, of_query(kAttended, column, row),
                                      inputs_.stored(average), is_wanted));
    count.compute_at(kernel_.thread_level());
    total.total.compute_at(kernel_.thread_level());
    total.total.update().reorder(twin, total.blocks.x, total.blocks.y);
    blocks.sums.compute_at(total.total, total.blocks.x);
    blocks.sums.update().reorder(twin, blocks.terms[0].x, blocks.terms[0].y);
    for (Func each : {total.total, blocks.sums}) {
      each.store_in(MemoryType::Stack).bound(twin, 0, may_overflow ? 2 : 1).bound_extent(thread, 1);
      each.unroll(twin).update().never_partition_all().unroll(twin);
    }
    return {kColumns, kRows};
  }

 private:
  // Within its own causal edge.
  Expr keys_seen(const Expr &row) const { return max(inputs_.keys_seen(cast<int32_t>(row)), 0); }

  Expr added(const Expr &key, const Expr &row) {
    return kernel_.load_optional(kMask, storage_type(spec_.mask), of_query(kMask, key, row),
                                 key >= 0 && key < inputs_.keys);
  }

  Expr sink(const Expr &row) {
    if (spec_.sinks == 0) return -INFINITY;
    const Expr stored = kernel_.load_optional(kSinks, storage_type(spec_.sinks),
                                              of_query(kSinks, 0, row), Internal::const_true());
    return select_exactly(kernel_.has_tensor(kSinks), inputs_.as_f32(spec_.sinks, stored),
                          -INFINITY);
  }

  Visible visible(const Expr &row) {
    if (spec_.mask == 0) return {keys_seen(row), [](const Expr &number) { return number; }};
    return VisibleRow(kernel_, kVisibleKeys, row, keys_seen(row));
  }

  Expr is_prefix(const Expr &row) {
    if (spec_.mask == 0) return Internal::const_true();
    return VisibleRow(kernel_, kVisibleKeys, row, keys_seen(row)).is_prefix;
  }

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
    return keys_seen(min(row | (kEdgeRows - 1), kernel_.extent(1) - 1));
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
  if (variant == kFindingKeys) return attention.define_visible_keys();
  if (variant == kGatheredSums) return attention.define_gathered_sums();
  if (variant == kWeights) return attention.define_weights();
  if (variant < kWeights) return attention.define_scores(variant == kFewScores);
  return attention.define_sums(variant == kFewSums);
}

}  // namespace widen::gpu
