#include "runtime/ops/gemm/plan.h"

#include <algorithm>

#include "runtime/core/pipeline_call.h"
#include "runtime/core/scratch.h"

namespace widen {
namespace {

// Vector instructions that pay for waking a thread.
constexpr double kThreadGrain = 12000;
// A macro-tile's totals stay in L3.
constexpr int64_t kTotalBytes = int64_t{2} << 20;
// Half of any L1.
constexpr int64_t kFewRowsSumBytes = 16 << 10;
constexpr int64_t kColumnsForPackingA = 64;
constexpr int64_t kManyRows = 256;
// A macro-tile that passes through the workspace stays in L2.
constexpr int64_t kCopiedRows = 4 * kBandRows;
constexpr int64_t kCopiedColumns = 256;
// With quantize-a, decoding a group costs about as much as multiplying it by two rows. The sums of
// a macro-tile's panel stay in L1, and all its totals in L2.
constexpr int64_t kRoundedRows = 128;
constexpr int64_t kRoundedTotalBytes = 64 << 10;
// The bytes of a column's records, and of a macro-tile's rounded rows, must count in 32 bits.
constexpr int64_t kLongestBlockSum = 1 << 22;

class Planner {
 public:
  Planner(const Product &product, GemmVariant variant)
      : product_(product),
        call_(product.call),
        kernel_(product.kernel()),
        tuning_(product.selection.tuning),
        shape_(geometry_of(variant, product.geometry())) {
    plan_.variant = variant;
    plan_.copies_out = Strides(call_.out).column != 1;
    plan_.copies_c = call_.c.present() && Strides(call_.c).column != 1;
    plan_.copies_gate = call_.gate.present() && Strides(call_.gate).column != 1;
  }

  GemmPlan plan() {
    const Execution &execution = product_.execution;
    // Streaming B from memory takes about as long as multiplying it by this many rows.
    constexpr int64_t kLeastRows = 4;
    const double work = static_cast<double>(call_.batches) *
                        static_cast<double>(std::max(call_.m, kLeastRows)) *
                        static_cast<double>(divide_up(call_.n, shape_.lanes)) * steps();
    plan_.threads = execution.threads_for(work, kThreadGrain);
    if (tuning_.threads != 0) plan_.threads = std::min(tuning_.threads, execution.threads());
    if (plan_.variant == kGemmTotals && call_.batches == 1) plan_.threads = 1;
    if (is_one_macro_tile(kernel_) || plan_.variant == kGemmTotals) {
      set_macro_tile(1, 1);
    } else if (plan_.variant == kGemmPlain) {
      cut_plain();
    } else {
      cut();
    }
    deal_out();
    plan_.workspace_bytes = workspace_bytes();
    return plan_;
  }

 private:
  // The instructions for one vector of the output.
  double steps() const {
    return static_cast<double>(call_.k * call_.reduced) / shape_.step_length + 4;
  }
  bool copies() const { return plan_.copies_out || plan_.copies_c || plan_.copies_gate; }
  bool quantizes_a() const { return kernel_.quantize_a != 0; }
  int64_t rounded_rows() const {
    return std::min(kRoundedRows,
                    kFewRowsSumBytes / storage_bytes(kernel_.acc, shape_.panel_columns));
  }
  // Whole panels, and at least one, whose columns take up to `bytes` in all.
  int64_t columns_within(int64_t bytes, int64_t column_bytes = 1) const {
    const int64_t columns = std::min(bytes / std::max<int64_t>(column_bytes, 1), kMaxColumns);
    return std::max<int64_t>(columns / shape_.panel_columns, 1) * shape_.panel_columns;
  }

  // The B in use fills half of L2. A few-rows variant keeps no B, and has its sums in L1.
  int64_t most_columns() const {
    if (tuning_.columns != 0)
      return columns_within(round_up(tuning_.columns, shape_.panel_columns));
    if (quantizes_a())
      return columns_within(kRoundedTotalBytes, 4 * std::min(call_.m, rounded_rows()));
    // Decoded weights that few tiles use stay in L1.
    if (is_block(kernel_.b) && product_.has_few_tiles()) return columns_within(1);
    if (is_transposed(plan_.variant) || plan_.variant == kGemmStreamed)
      return columns_within(kMaxColumns);
    // One panel after another, packed weights are a single stream. But each macro-tile packs A.
    if (plan_.variant == kGemmInPlaceKBlocked && call_.packed.present() && product_.has_few_tiles())
      return columns_within(reads_a_in_place(kernel_, shape_) ? 1 : kColumnsForPackingA);
    if (plan_.variant == kGemmFewRows)
      return columns_within(kFewRowsSumBytes,
                            padded_few_rows(call_.m) * product_.packed_bytes(plan_.variant));
    // But this variant packs A again for each macro-tile, and the L3 of Zen 3 keeps up with a tile.
    const bool is_like_zen3 = level2_cache_bytes() == 512 << 10 &&
                              product_.selection.code->target == WIDEN_TARGET_X86_AVX2;
    const bool streams_b = plan_.variant == kGemmKBlocked && is_like_zen3 && call_.m > kManyRows &&
                           reads_any_a(kernel_, shape_);
    return columns_within(
        level2_cache_bytes() / 2 * (streams_b ? 4 : 1),
        product_.depth_in_use(plan_.variant) * product_.packed_bytes(plan_.variant));
  }

  // The pipeline does its own blocking, so it gets whole rows, and as many as memory allows.
  void cut_plain() {
    constexpr int64_t kMostBytes = int64_t{64} << 20;
    const int64_t across =
        call_.n <= kMaxColumns ? 1 : divide_up(call_.n, columns_within(kMaxColumns));
    const int64_t row_bytes =
        product_.plain_element_bytes() * divide_up(call_.n, across) + product_.plain_line_bytes();
    const int64_t rows = kMostBytes / row_bytes + 1;
    const int64_t shares = divide_up(plan_.threads, call_.batches * across);
    set_macro_tile(round_up(divide_up(call_.m, rows), shares), across);
  }

  void set_macro_tile(int64_t down, int64_t across) {
    plan_.rows = round_up(divide_up(call_.m, down), shape_.tile_rows);
    plan_.columns = round_up(divide_up(call_.n, across), shape_.panel_columns);
    plan_.down = divide_up(call_.m, plan_.rows);
    plan_.across = divide_up(call_.n, plan_.columns);
  }

  // Takes the largest macro-tiles that the caches allow, and cuts them further to keep the threads
  // evenly busy.
  void cut() {
    int64_t columns = most_columns();
    if (copies()) columns = std::min(columns, kCopiedColumns);
    const int64_t row_bytes =
        storage_bytes(kernel_.acc, std::min(columns, round_up(call_.n, shape_.panel_columns)));
    int64_t rows = finishes_each_tile(plan_.variant) ? int64_t{1} << 30 : kTotalBytes / row_bytes;
    if (quantizes_a()) rows = rounded_rows();
    if (tuning_.rows != 0) rows = tuning_.rows;
    if (copies()) rows = std::min(rows, kCopiedRows);
    const int64_t least_down = divide_up(call_.m, rows);
    const int64_t least_across = divide_up(call_.n, columns);
    set_macro_tile(least_down, least_across);
    if (plan_.threads == 1) return;
    const int64_t shares = shares_for(plan_.threads);
    // Each share of the rows would stream all of B.
    const int64_t most_down = is_for_few_rows(plan_.variant) ? least_down : least_down + shares - 1;

    // Packing or fetching a column of B costs about as much as this many rows of products, and a
    // row of A this many columns.
    constexpr double kColumnCost = 8;
    constexpr double kRowCost = 8;
    // Threads that write parts of one row prefetch each other's cache lines, which takes as long as
    // this many vector instructions.
    constexpr double kSharedRowInstructions = 1000;
    const double shared_row_cost = kSharedRowInstructions * shape_.lanes / steps();
    GemmPlan best = plan_;
    double least_time = INFINITY;
    for (int64_t down = least_down; down <= most_down; ++down) {
      const int64_t rounds = divide_up(call_.batches * down * least_across, shares);
      set_macro_tile(down, std::max(least_across, rounds * shares / (call_.batches * down)));
      const auto height = static_cast<double>(std::min(plan_.rows, call_.m));
      const auto width = static_cast<double>(std::min(plan_.columns, call_.n));
      const bool shares_rows = plan_.across > 1 && call_.batches * plan_.down < plan_.threads;
      const double time =
          static_cast<double>(divide_up(call_.batches * plan_.down * plan_.across, shares)) *
          (height + kColumnCost) * (width + kRowCost + (shares_rows ? shared_row_cost : 0));
      if (time >= least_time) continue;
      least_time = time;
      best = plan_;
    }
    plan_ = best;
  }

  // Setting up a small matrix's call takes as long as running it.
  void deal_out() {
    plan_.run = plan_.series = 1;
    plan_.tasks = call_.batches * plan_.down * plan_.across;
    if (plan_.tasks == 1 || plan_.tasks > call_.batches || copies() || quantizes_a()) return;
    for (int axis = call_.batch_rank - 1; plan_.series == 1; --axis) {
      plan_.series = call_.out.shape[axis];
    }
    const int64_t shares = plan_.threads == 1 ? 1 : 4 * plan_.threads;
    plan_.run = std::clamp<int64_t>(call_.batches / shares, 1, plan_.series);
    plan_.tasks = call_.batches / plan_.series * divide_up(plan_.series, plan_.run);
  }

  int64_t workspace_bytes() const {
    constexpr int64_t kMostBuffers = 13;
    const int64_t area = plan_.rows * plan_.columns;
    return scratch_bytes(product_, plan_) +
           (plan_.copies_out ? storage_bytes(kernel_.out, area) : 0) +
           (plan_.copies_c ? storage_bytes(kernel_.c, area) : 0) +
           (plan_.copies_gate ? storage_bytes(kernel_.gate, area) : 0) +
           kMostBuffers * 2 * kScratchAlignment;
  }

  const Product &product_;
  const GemmCall &call_;
  const Spec &kernel_;
  const Tuning &tuning_;
  const Geometry shape_;
  GemmPlan plan_{};
};

}  // namespace

bool fits_pipelines(const GemmCall &call) {
  const auto fits = [](const View &view, int axes) {
    return !view.present() ||
           std::all_of(view.strides + view.rank - axes, view.strides + view.rank, fits_stride);
  };
  const int operand_axes = call.reduced == 1 ? 2 : call.a.rank;
  return fits(call.a, operand_axes) && fits(as_bytes(call.b, call.batch_rank), operand_axes) &&
         fits(call.out, 2) && fits(call.c, 2) && fits(call.gate, 2) && fits(call.bias, 1) &&
         fits(call.a_scale, 1) && fits(call.b_scale, 1) && fits(call.a_zero, 1) &&
         fits(call.b_zero, 1) &&
         (!call.packed.present() || fits_stride(call.packed.header.panel_elements())) &&
         call.k <=
             (is_block(call.b.type) ? kLongestBlockSum : kMaxExtent - 2 * block_length(call.spec));
}

GemmPlan plan_call(const Product &product, GemmVariant variant) {
  return Planner(product, variant).plan();
}

}  // namespace widen
