#include "runtime/gemm/plan.h"

#include <algorithm>

#include "runtime/pipeline_call.h"
#include "runtime/scratch.h"

namespace widen {
namespace {

// Vector instructions that pay for waking a thread.
constexpr double kThreadGrain = 12000;
// A deep rectangle's totals stay in L3.
constexpr int64_t kTotalBytes = int64_t{2} << 20;
// A rectangle that passes through the workspace stays in L2.
constexpr int64_t kCopiedRows = 4 * kBandRows;
constexpr int64_t kCopiedColumns = 256;

class Planner {
 public:
  Planner(const GemmCall &call, const Selection &selection, bool exact)
      : call_(call),
        kernel_(selection.kernel->spec),
        level_(*selection.level),
        tuning_(selection.tuning),
        shape_(level_.geometry) {
    if (exact) shape_.staged_bytes = sizeof(float);
    plan_.variant = exact ? kGemmExact : tuned_or(choose_variant());
    plan_.copies_out = Strides(call.out).column != 1;
    plan_.copies_c = call.c.present() && Strides(call.c).column != 1;
  }

  GemmPlan plan(const Execution &execution) {
    // Streaming B from memory takes about as long as multiplying it by this many rows.
    constexpr int64_t kLeastRows = 4;
    const double work = static_cast<double>(call_.batches) *
                        static_cast<double>(std::max(call_.m, kLeastRows)) *
                        static_cast<double>(divide_up(call_.n, shape_.lanes)) *
                        (static_cast<double>(call_.k * call_.reduced) / shape_.group + 4);
    plan_.threads = execution.threads_for(work, kThreadGrain);
    if (tuning_.threads != 0) plan_.threads = std::min(tuning_.threads, execution.threads());
    if (is_one_rectangle(kernel_)) {
      set_rectangle(1, 1);
    } else if (tuning_.autoscheduler != 0) {
      cut_for_autoscheduler();
    } else {
      cut();
    }
    plan_.workspace_bytes = workspace_bytes();
    return plan_;
  }

 private:
  bool deep() const { return is_deep(plan_.variant); }
  bool stages_b() const {
    return plan_.variant != kGemmInPlace && plan_.variant != kGemmInPlaceDeep &&
           plan_.variant != kGemmDotForm;
  }
  // Staging pads each batch's k to whole vectors.
  int64_t padded_k() const { return round_up(call_.k, int64_t{shape_.lanes} * shape_.group); }
  int64_t depth_in_use() const {
    return deep() ? std::min<int64_t>(block_length(kernel_), padded_k())
                  : padded_k() * call_.reduced;
  }

  // The columns of B that fill half of L2.
  int64_t columns_in_cache(int64_t column_bytes) const {
    const int64_t panels =
        level2_cache_bytes() / 2 / std::max<int64_t>(column_bytes, 1) / shape_.panel_columns;
    return columns_of(panels);
  }
  int64_t columns_of(int64_t panels) const {
    return std::clamp<int64_t>(panels, 1, kMaxColumns / shape_.panel_columns) *
           shape_.panel_columns;
  }

  // Whether the variants but kGemmDeep can read A.
  bool a_is_in_rows() const {
    return call_.k > 0 && Strides(call_.a).column == 1 &&
           (!reads_a_in_place(kernel_, shape_) || call_.k % shape_.group == 0);
  }
  bool fits_short() const {
    return (call_.reduced == 1 || is_integer(kernel_.acc)) &&
           call_.k * call_.reduced <= short_depth(kernel_, shape_);
  }
  int64_t staged_column_bytes() const {
    return padded_k() * std::min(call_.reduced, kShallowBytes) * shape_.staged_bytes;
  }
  bool b_is_in_panels() const {
    return call_.packed.present() || (rows_serve_as_panels(kernel_, shape_, call_.n) &&
                                      Strides(call_.b).column == 1 && call_.reduced == 1);
  }

  // Widening B in registers is repeated for each tile, and staging it is not.
  bool multiplies_b_in_place() const {
    const bool as_stored =
        is_float(kernel_.acc)
            ? info(kernel_.b).bytes() == shape_.staged_bytes && kernel_.b != WIDEN_TF32
            : kernel_.b == WIDEN_I8 && shape_.staged_bytes == 1;
    if (!as_stored && call_.m > 4 * shape_.tile_rows) return false;
    if (call_.packed.present()) return true;
    // A small row-major matrix is as good as panels.
    const Strides b(call_.b);
    return b_is_in_panels() && fits_short() &&
           call_.k * std::max(b.row, -b.row) * info(kernel_.b).bytes() <= level2_cache_bytes() / 16;
  }

  GemmVariant choose_variant() const {
    const auto is_batch_axis = [](int64_t extent) { return extent > 1; };
    if (call_.reduced > 1 &&
        std::count_if(call_.a.shape, call_.a.shape + call_.batch_rank, is_batch_axis) > 1)
      return kGemmDeep;
    const bool row_major_a = call_.k > 0 && Strides(call_.a).column == 1;
    const bool any_order = is_integer(kernel_.acc) || call_.spec.order == WIDEN_ORDER_ANY;
    if (row_major_a && any_order && level_.has(kGemmDotForm) && call_.m <= kDotFormRows &&
        !call_.packed.present() && Strides(call_.b).row == 1 && call_.k >= 8 * shape_.lanes) {
      return kGemmDotForm;
    }
    if (!a_is_in_rows()) return kGemmDeep;

    // Unless it is deep, a variant reads all of A again for each rectangle, so those must be wide.
    const int64_t column_bytes = staged_column_bytes();
    const bool shallow = !level_.has(kGemmDeep) ||
                         (column_bytes <= kShallowBytes &&
                          columns_in_cache(column_bytes) >= std::min<int64_t>(call_.n, 128));
    const bool is_short = shallow && fits_short();
    const GemmVariant in_place = is_short ? kGemmInPlace : kGemmInPlaceDeep;
    if (level_.has(in_place) && multiplies_b_in_place()) return in_place;
    const GemmVariant staged = is_short ? kGemmShort : kGemmShallow;
    return shallow && level_.has(staged) ? staged : kGemmDeep;
  }

  GemmVariant tuned_or(GemmVariant chosen) const {
    // The dot form adds floats in its own order, so leaving it would change bits.
    if (tuning_.variant == 0 || (chosen == kGemmDotForm && is_float(kernel_.acc))) return chosen;
    if (call_.reduced > 1 && call_.batch_rank > 1) return chosen;
    const auto wanted = static_cast<GemmVariant>(tuning_.variant - 1);
    const bool in_place = a_is_in_rows() && b_is_in_panels();
    const bool suits =
        wanted == kGemmDeep || (wanted == kGemmInPlaceDeep && in_place) ||
        (wanted == kGemmShallow && a_is_in_rows() && staged_column_bytes() <= kShallowBytes) ||
        (wanted == kGemmShort && a_is_in_rows() && fits_short()) ||
        (wanted == kGemmInPlace && in_place && fits_short());
    return suits && level_.has(wanted) ? wanted : chosen;
  }

  // An autoscheduler may keep every block's sums, and pad them.
  int64_t autoscheduled_element_bytes() const {
    return (divide_up(call_.k, block_length(kernel_)) * call_.reduced + 3) * 8;
  }

  // The pipeline does its own blocking, so it gets whole rows, and as many as memory allows.
  void cut_for_autoscheduler() {
    constexpr int64_t kMostBytes = int64_t{64} << 20;
    const int64_t across = call_.n <= kMaxColumns ? 1 : divide_up(call_.n, columns_of(kMaxColumns));
    const int64_t rows =
        kMostBytes / autoscheduled_element_bytes() / divide_up(call_.n, across) + 1;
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
    int64_t columns = columns_in_cache(depth_in_use() * shape_.staged_bytes);
    if (tuning_.columns != 0)
      columns = columns_of(divide_up(tuning_.columns, shape_.panel_columns));
    if (plan_.copies_out || plan_.copies_c) columns = std::min(columns, kCopiedColumns);
    const int64_t row_bytes =
        std::min(columns, round_up(call_.n, shape_.panel_columns)) * info(kernel_.acc).bytes();
    int64_t rows = deep() ? kTotalBytes / row_bytes : int64_t{1} << 30;
    if (tuning_.rows != 0) rows = tuning_.rows;
    if (plan_.copies_out || plan_.copies_c) rows = std::min(rows, kCopiedRows);
    const int64_t least_down = divide_up(call_.m, rows);
    const int64_t least_across = divide_up(call_.n, columns);
    set_rectangle(least_down, least_across);
    if (plan_.threads == 1) return;

    // Staging or fetching a column of B costs about as much as this many rows of products, and a
    // row of A this many columns.
    constexpr double kColumnCost = 8;
    constexpr double kRowCost = 8;
    GemmPlan best = plan_;
    double least_time = INFINITY;
    for (int64_t down = least_down; down < least_down + plan_.threads; ++down) {
      const int64_t rounds = divide_up(call_.batches * down * least_across, plan_.threads);
      set_rectangle(down, std::max(least_across, rounds * plan_.threads / (call_.batches * down)));
      const auto height = static_cast<double>(std::min(plan_.rows, call_.m));
      const auto width = static_cast<double>(std::min(plan_.columns, call_.n));
      const double time =
          static_cast<double>(divide_up(call_.batches * plan_.down * plan_.across, plan_.threads)) *
          (height + kColumnCost) * (width + kRowCost);
      if (time >= least_time) continue;
      least_time = time;
      best = plan_;
    }
    plan_ = best;
  }

  int64_t workspace_bytes() const {
    const int64_t area = plan_.rows * plan_.columns;
    const int64_t a_rows = deep() ? kBandRows : shape_.tile_rows;
    const int64_t blocks = deep() ? 1 : divide_up(call_.k, block_length(kernel_)) * call_.reduced;
    const int64_t side_vectors = (kernel_.bias != 0 ? 1 : 0) + (kernel_.b_scale != 0 ? 1 : 0) +
                                 (kernel_.b_zero != 0 ? 1 : 0);
    const int64_t sums = is_integer(kernel_.acc) ? blocks * (a_rows + plan_.columns) : 0;
    constexpr int64_t kMostBuffers = 12;
    return depth_in_use() * shape_.staged_bytes * (a_rows + (stages_b() ? plan_.columns : 0)) +
           (deep() ? area * info(kernel_.acc).bytes() : 0) +
           (tuning_.autoscheduler != 0 ? area * autoscheduled_element_bytes() : 0) +
           (side_vectors * plan_.columns + sums) * 8 +
           (plan_.copies_out ? area * info(kernel_.out).bytes() : 0) +
           (plan_.copies_c ? area * info(kernel_.c).bytes() : 0) +
           kMostBuffers * 2 * kScratchAlignment;
  }

  const GemmCall &call_;
  const Spec &kernel_;
  const Level &level_;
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
  return fits(call.a, operand_axes) && fits(call.b, operand_axes) && fits(call.out, 2) &&
         fits(call.c, 2) && fits(call.bias, 1) && fits(call.a_scale, 1) && fits(call.b_scale, 1) &&
         fits(call.a_zero, 1) && fits(call.b_zero, 1) &&
         (!call.packed.present() || fits_stride(call.packed.header.panel_elements())) &&
         call.k <= kMaxExtent - 2 * block_length(call.spec);
}

GemmPlan plan_call(const GemmCall &call, const Selection &selection, const Execution &execution,
                   bool exact) {
  return Planner(call, selection, exact).plan(execution);
}

}  // namespace widen
