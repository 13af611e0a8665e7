#include "runtime/ops/gemm/plan.h"

#include <algorithm>

#include "runtime/core/pipeline_call.h"
#include "runtime/core/scratch.h"

namespace widen {
namespace {

// Vector instructions that pay for waking a thread.
constexpr double kThreadGrain = 12000;
// A deep rectangle's totals stay in L3.
constexpr int64_t kTotalBytes = int64_t{2} << 20;
// Half of any L1.
constexpr int64_t kThinSumBytes = 16 << 10;
constexpr int64_t kColumnsForStagingA = 64;
// A rectangle that passes through the workspace stays in L2.
constexpr int64_t kCopiedRows = 4 * kBandRows;
constexpr int64_t kCopiedColumns = 256;
// With quantize-a, decoding a group costs about as much as multiplying it by two rows. The sums of
// a rectangle's panel stay in L1, and all its totals in L2.
constexpr int64_t kRoundedRows = 128;
constexpr int64_t kRoundedTotalBytes = 64 << 10;
// The bytes of a column's records, and of a rectangle's rounded rows, must count in 32 bits.
constexpr int64_t kLongestBlockSum = 1 << 22;

class Planner {
 public:
  Planner(const GemmCall &call, const Selection &selection, GemmVariant variant)
      : call_(call),
        kernel_(selection.kernel->spec),
        tuning_(selection.tuning),
        shape_(geometry_of(variant, selection.level->geometry)) {
    if (variant == kGemmExact || is_thin(variant)) shape_.staged_bytes = info(kernel_.acc).bytes();
    plan_.variant = variant;
    plan_.copies_out = Strides(call.out).column != 1;
    plan_.copies_c = call.c.present() && Strides(call.c).column != 1;
    plan_.copies_gate = call.gate.present() && Strides(call.gate).column != 1;
  }

  GemmPlan plan(const Execution &execution) {
    // Streaming B from memory takes about as long as multiplying it by this many rows.
    constexpr int64_t kLeastRows = 4;
    const double work = static_cast<double>(call_.batches) *
                        static_cast<double>(std::max(call_.m, kLeastRows)) *
                        static_cast<double>(divide_up(call_.n, shape_.lanes)) * steps();
    plan_.threads = execution.threads_for(work, kThreadGrain);
    if (tuning_.threads != 0) plan_.threads = std::min(tuning_.threads, execution.threads());
    if (plan_.variant == kGemmTotals && call_.batches == 1) plan_.threads = 1;
    if (is_one_rectangle(kernel_) || plan_.variant == kGemmTotals) {
      set_rectangle(1, 1);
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
  double steps() const { return static_cast<double>(call_.k * call_.reduced) / shape_.group + 4; }
  bool copies() const { return plan_.copies_out || plan_.copies_c || plan_.copies_gate; }
  bool quantizes_a() const { return kernel_.quantize_a != 0; }
  int64_t rounded_rows() const {
    return std::min(kRoundedRows, kThinSumBytes / storage_bytes(kernel_.acc, shape_.panel_columns));
  }
  bool stages_by_block() const { return is_deep(plan_.variant) && plan_.variant != kGemmStreamed; }
  int64_t depth_in_use() const {
    const int64_t k = padded_k(call_, shape_);
    return stages_by_block() ? std::min<int64_t>(block_length(kernel_), k) : k * call_.reduced;
  }
  int64_t whole_panels(int64_t columns) const { return columns_within(columns, 1, shape_); }

  // The B in use fills half of L2. A thin variant keeps no B, and has its sums in L1.
  int64_t most_columns() const {
    if (tuning_.columns != 0) return whole_panels(round_up(tuning_.columns, shape_.panel_columns));
    if (quantizes_a())
      return columns_within(kRoundedTotalBytes, 4 * std::min(call_.m, rounded_rows()), shape_);
    // Decoded weights that few tiles use stay in L1.
    if (is_block(kernel_.b) && has_few_tiles(call_, shape_)) return whole_panels(1);
    if (is_turned(plan_.variant) || plan_.variant == kGemmStreamed)
      return whole_panels(kMaxColumns);
    // One panel after another, packed weights are a single stream. But each rectangle stages A.
    if (plan_.variant == kGemmInPlaceDeep && call_.packed.present() && has_few_tiles(call_, shape_))
      return whole_panels(reads_a_in_place(kernel_, shape_) ? 1 : kColumnsForStagingA);
    if (plan_.variant == kGemmThin)
      return columns_within(kThinSumBytes, thin_rows(call_.m) * shape_.staged_bytes, shape_);
    return columns_within(level2_cache_bytes() / 2, depth_in_use() * shape_.staged_bytes, shape_);
  }

  // Every block's sums, and their padding.
  int64_t plain_element_bytes() const {
    return (divide_up(call_.k, block_length(kernel_)) * call_.reduced + 3) * 8;
  }

  // It pads to its own vectors, however narrow the hand schedule's panel is.
  int64_t plain_bytes() const {
    return plan_.rows * round_up(plan_.columns, std::max(shape_.packed_columns, 1)) *
           plain_element_bytes();
  }

  // The pipeline does its own blocking, so it gets whole rows, and as many as memory allows.
  void cut_plain() {
    constexpr int64_t kMostBytes = int64_t{64} << 20;
    const int64_t across =
        call_.n <= kMaxColumns ? 1 : divide_up(call_.n, whole_panels(kMaxColumns));
    const int64_t rows = kMostBytes / plain_element_bytes() / divide_up(call_.n, across) + 1;
    const int64_t shares = divide_up(plan_.threads, call_.batches * across);
    set_rectangle(round_up(divide_up(call_.m, rows), shares), across);
  }

  void set_rectangle(int64_t down, int64_t across) {
    plan_.rows = round_up(divide_up(call_.m, down), shape_.tile_rows);
    plan_.columns = round_up(divide_up(call_.n, across), shape_.panel_columns);
    plan_.down = divide_up(call_.m, plan_.rows);
    plan_.across = divide_up(call_.n, plan_.columns);
  }

  // Takes the largest rectangles that the caches allow, and cuts them further to keep the threads
  // evenly busy.
  void cut() {
    int64_t columns = most_columns();
    if (copies()) columns = std::min(columns, kCopiedColumns);
    const int64_t row_bytes =
        storage_bytes(kernel_.acc, std::min(columns, round_up(call_.n, shape_.panel_columns)));
    int64_t rows = is_deep(plan_.variant) ? kTotalBytes / row_bytes : int64_t{1} << 30;
    if (quantizes_a()) rows = rounded_rows();
    if (tuning_.rows != 0) rows = tuning_.rows;
    if (copies()) rows = std::min(rows, kCopiedRows);
    const int64_t least_down = divide_up(call_.m, rows);
    const int64_t least_across = divide_up(call_.n, columns);
    set_rectangle(least_down, least_across);
    if (plan_.threads == 1) return;
    // Each share of the rows would stream all of B.
    const int64_t most_down = is_thin(plan_.variant) ? least_down : least_down + plan_.threads - 1;

    // Staging or fetching a column of B costs about as much as this many rows of products, and a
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
      const int64_t rounds = divide_up(call_.batches * down * least_across, plan_.threads);
      set_rectangle(down, std::max(least_across, rounds * plan_.threads / (call_.batches * down)));
      const auto height = static_cast<double>(std::min(plan_.rows, call_.m));
      const auto width = static_cast<double>(std::min(plan_.columns, call_.n));
      const bool shares_rows = plan_.across > 1 && call_.batches * plan_.down < plan_.threads;
      const double time =
          static_cast<double>(divide_up(call_.batches * plan_.down * plan_.across, plan_.threads)) *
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

  int64_t thin_bytes() const {
    const int64_t rows =
        std::max<int64_t>(std::min(plan_.rows, call_.m), plan_.variant == kGemmThinTurned ? 2 : 1);
    const int64_t columns = plan_.columns + kThinStripColumns;
    const int64_t sums = plan_.variant == kGemmThin ? kThinSumStride : kThinStripColumns;
    return (thin_rows(rows) * round_up(call_.k, kFloatBlock) * call_.reduced +
            round_up(rows, kThinRows) * (sums + columns) + (kernel_.b_zero != 0 ? columns : 0)) *
           shape_.staged_bytes;
  }

  int64_t tiled_bytes() const {
    const int64_t area = plan_.rows * plan_.columns;
    const int64_t a_rows = takes_any_call(plan_.variant) ? kBandRows : shape_.tile_rows;
    const int64_t blocks =
        stages_by_block() ? 1 : divide_up(call_.k, block_length(kernel_)) * call_.reduced;
    const int64_t side_vectors = (kernel_.bias != 0 ? 1 : 0) + (kernel_.b_scale != 0 ? 1 : 0) +
                                 (kernel_.b_zero != 0 ? 1 : 0);
    // Packed weights that are read in place bring one sum for each whole column.
    const int64_t column_sums = (stages_b(plan_.variant) ? blocks : 1) * plan_.columns;
    const int64_t sums = is_integer(kernel_.acc) ? blocks * a_rows + column_sums : 0;
    return depth_in_use() * shape_.staged_bytes *
               (a_rows + (stages_b(plan_.variant) ? plan_.columns : 0)) +
           (is_deep(plan_.variant) ? storage_bytes(kernel_.acc, area) : 0) +
           (plan_.variant == kGemmPlain ? plain_bytes() : 0) +
           (side_vectors * plan_.columns + sums) * 8;
  }

  // One block of a panel's records, and their scales.
  int64_t record_bytes() const {
    return is_block(kernel_.b) ? shape_.panel_columns * 2 * kFloatBlock : 0;
  }
  int64_t quantized_bytes() const {
    return storage_bytes(kernel_.acc, plan_.rows * (plan_.columns + shape_.panel_columns));
  }

  int64_t workspace_bytes() const {
    constexpr int64_t kMostBuffers = 13;
    const int64_t area = plan_.rows * plan_.columns;
    return (plan_.variant == kGemmTotals ? storage_bytes(kernel_.acc, area)
            : quantizes_a()              ? quantized_bytes()
            : is_thin(plan_.variant)     ? thin_bytes()
                                         : tiled_bytes()) +
           record_bytes() + (plan_.copies_out ? storage_bytes(kernel_.out, area) : 0) +
           (plan_.copies_c ? storage_bytes(kernel_.c, area) : 0) +
           (plan_.copies_gate ? storage_bytes(kernel_.gate, area) : 0) +
           kMostBuffers * 2 * kScratchAlignment;
  }

  const GemmCall &call_;
  const Spec &kernel_;
  const Tuning &tuning_;
  Geometry shape_;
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

GemmPlan plan_call(const GemmCall &call, const Selection &selection, const Execution &execution,
                   GemmVariant variant) {
  return Planner(call, selection, variant).plan(execution);
}

}  // namespace widen
