#include "schedules/cpu/reduce/reduce.h"
#include "generators/ops/kernel_generator.h"
#include "generators/ops/kinds.h"
#include "schedules/gpu/kernel.h"

namespace widen {

// Out(line) = op(In(position, line)), over all positions. A cumsum's Out has In's shape.
// runtime/tables/reduce_variants.h describes the variants, whose buffers are (line, position).
class ReduceGenerator : public KernelGenerator<ReduceGenerator, kReduce, /*kIsPortable=*/true> {
 public:
  void configure() {
    read_parameters();
    if (variant() == kWhole && wraps_in_i64(spec()))
      throw std::invalid_argument(
          "an exact result in i64 needs `widen gen`, which checks that it fits; or use acc=f64");
    std::vector<Type> partial;
    for (const Expr &part : operation().empty_partial()) partial.push_back(part.type());
    if (variant() == kMerge || variant() == kFinish) {
      for (const Type &part : partial) add_buffer(part);
    } else {
      add_buffer(storage_type(spec().in));
    }
    const bool in_pieces = along() || down();
    if (variant() == kFinish) number_ = add_input<int64_t>("length");
    if (in_pieces && scans()) add_buffer(partial[0]);  // the carries
    if (in_pieces && !scans()) number_ = add_input<int64_t>("origin");
    if (down() && !scans()) lanes_ = add_input<int32_t>("lane_count");

    if (variant() == kMerge || (in_pieces && !scans())) {
      out_ = add_output<Buffer<>>("Out", partial, 2);
    } else {
      out_ = add_output<Buffer<>>("Out", storage_type(spec().out), scans() ? 2 : 1);
    }
    if (in_pieces && scans()) total_ = add_output<Buffer<>>("Total", partial[0], 1);
  }

  void generate() {
    if (variant() == kWhole || is_plain()) {
      generate_whole();
    } else if (variant() == kMerge || variant() == kFinish) {
      generate_from_partials();
    } else if (is(kShort, kTransposed)) {
      generate_short();
    } else if (scans()) {
      generate_scan();
    } else {
      generate_blocks();
    }
    for (Input<Buffer<>> *in : ins_) start_at_zero(*in);
    start_at_zero(Func(*out_).output_buffers()[0]);
    if (total_ != nullptr) start_at_zero(*total_);
    if (variant() == kPlainDown || along() || variant() == kTransposed) {
      make_second_axis_dense(*ins_[0]);
      if (scans() || variant() == kPeaks) make_second_axis_dense(*out_);
    }
    add_lowering_passes();
    if (along() && variant() != kPeaks && !scans())
      schedule_line_loads(get_pipeline(), "In", operation(), machine());
    if (variant() == kTransposed) schedule_transposed_loads(get_pipeline(), "In");
    if (down() && !scans()) schedule_row_loads(get_pipeline(), "In", operation(), machine());
  }

 private:
  bool scans() const { return spec().op == WIDEN_REDUCE_CUMSUM; }
  bool is(int first, int second) const { return variant() == first || variant() == second; }
  bool along() const { return is(kAlong, kPeaks); }
  bool down() const { return is(kDown, kWide); }
  Operation operation() const {
    const Operation whole(spec(), conversions());
    return variant() == kPeaks ? whole.without_positions() : whole;
  }
  Sequence input(int index) const { return {*ins_[index], ins_[index]->dim(1).extent()}; }

  void add_buffer(Type type) {
    const std::string name = ins_.empty() ? "In" : "In2";
    ins_.push_back(add_input<Buffer<>>(name, type, 2));
  }

  template <typename Parameter>
  static void start_at_zero(Parameter &&buffer) {
    for (int axis = 0; axis < buffer.dimensions(); ++axis) buffer.dim(axis).set_min(0);
  }

  template <typename Parameter>
  static void make_second_axis_dense(Parameter &buffer) {
    buffer.dim(0).set_stride(Expr()).dim(1).set_stride(1);
  }

  BlockStages blocks_along(const Sequence &elements, const Expr &origin) const {
    const BlockShape shape = block_shape(spec(), kAlong);
    return reduce_blocks(operation(), elements, shape,
                         {shape.lanes, shape.depth, true, origin, !is_plain()});
  }

  void generate_blocks() {
    BlockStages stages;
    if (along()) {
      stages = blocks_along(input(0), *number_);
      schedule_blocks_along(stages, operation(), variant() == kPeaks ? kPeakLines : 1);
    } else {
      const BlockShape shape = block_shape(spec(), kDown);
      // Only squares are so much work that a condition at each row slows them.
      const bool squares = spec().op == WIDEN_REDUCE_SUMSQ;
      stages = reduce_blocks(operation(), input(0), shape,
                             {clamp(*lanes_, 1, shape.lanes), kStreams, false, *number_, squares});
      const Geometry geometry = plan_reduce(spec(), machine()).geometry;
      schedule_blocks_down(stages, operation(),
                           variant() == kWide ? geometry.panel_columns : geometry.lanes);
    }
    *out_ = stages.partials.values;
  }

  void generate_short() {
    const Var line = ReduceVars().line;
    const bool transposed = variant() == kTransposed;
    const BlockShape shape = block_shape(spec(), transposed ? kTransposed : kShort);
    const Expr length = input(0).count;
    Func results("results");
    const BlockPlan plan{clamp(length, 1, shape.lanes), shape.depth, false, cast<int64_t>(0)};
    BlockStages stages = reduce_blocks(
        operation(), transposed ? transpose_lines(input(0), results, machine()) : input(0), shape,
        plan);
    results(line) = operation().finish(state_of(stages.partials.values(line, 0)), length);
    schedule_short(stages, results,
                   transposed ? kRadix : plan_reduce(spec(), machine()).geometry.panel_columns);
    *out_ = results;
  }

  void generate_scan() {
    const auto which = static_cast<ReduceVariant>(variant());
    ScanStages stages = scan(operation(), input(0), scan_levels(which), input(1));
    if (which == kAlong) {
      schedule_scan_along(stages, LoopLevel::root());
    } else {
      schedule_scan_down(stages, plan_reduce(spec(), machine()).geometry.lanes);
    }
    *out_ = stages.results;
    *total_ = stages.total;
  }

  void generate_from_partials() {
    const auto [line, position, lane] = ReduceVars();
    State parts;
    for (Input<Buffer<>> *in : ins_) parts.push_back((*in)(line, position));
    Func partials("partials");
    partials(line, position) = Tuple(parts);
    if (variant() == kFinish) {
      (*out_)(line) = operation().finish(state_of(partials(line, 0)), *number_);
      return schedule_finish(*out_, machine());
    }
    const Func merged = merge_neighbours(operation(), {partials, input(0).count}).values;
    (*out_)(line, position) = Tuple(state_of(merged(line, position)));
    schedule_merge(merged, *out_, machine());
  }

  void generate_whole() {
    const auto [line, position, lane] = ReduceVars();
    const Sequence elements{Func("elements"), ins_[0]->dim(0).extent()};
    elements.values(line, position) = (*ins_[0])(position, line);
    const auto longest = static_cast<int>(std::min<int64_t>(longest_line(spec()), INT32_MAX));
    ins_[0]->dim(0).set_extent(
        clamp(elements.count, selects(spec().op) || scans() ? 1 : 0, longest));
    constexpr int kLevels = 8;  // an extent is less than 16^8
    if (scans()) {
      ScanStages stages = scan(operation(), elements, kLevels, {});
      (*out_)(position, line) = stages.results(line, position);
      out_->dim(0).set_extent(elements.count);
      if (is_plain()) return;
      if (gpu_machine()) return gpu::schedule_whole_scan(stages, *out_);
      schedule_scan_along(stages, {*out_, line});
      return schedule_lines_in_parallel(*out_, {stages.results});
    }
    BlockStages stages = gpu_machine() ? gpu::whole_blocks(operation(), elements)
                                       : blocks_along(elements, cast<int64_t>(0));
    Sequence partials = stages.partials;
    std::vector<Func> levels{partials.values};
    while (levels.size() < kLevels - 1) {
      partials = merge_neighbours(operation(), partials);
      levels.push_back(partials.values);
    }
    (*out_)(line) = operation().finish(state_of(partials.values(line, 0)), elements.count);
    if (is_plain()) return;
    if (gpu_machine()) return gpu::schedule_whole_tree(stages, levels, *out_);
    schedule_blocks_along(stages, operation(), 1);
    schedule_lines_in_parallel(*out_, levels);
  }

  std::vector<Input<Buffer<>> *> ins_;
  Input<int64_t> *number_ = nullptr;  // kFinish: the line's length; otherwise the first position
  Input<int32_t> *lanes_ = nullptr;
  Output<Buffer<>> *out_ = nullptr;
  Output<Buffer<>> *total_ = nullptr;
};

static Spec reduce_part_read_by(const Spec &spec, int variant) {
  const bool scans = spec.op == WIDEN_REDUCE_CUMSUM && variant != kMerge;
  if (scans || variant == kShort || variant == kTransposed) return spec;
  Spec part = spec;
  if (variant != kFinish) part.out = WIDEN_NO_TYPE;
  if (spec.op == WIDEN_REDUCE_MEAN && !keeps_scaled_sum(spec)) {
    if (variant == kFinish) return spec;
    part.op = WIDEN_REDUCE_SUM;
  }
  const bool decodes_key = variant == kFinish && selects(spec.op) && !finds_index(spec.op);
  if ((variant != kMerge && variant != kFinish) || decodes_key) return part;
  // These see only partial results, which are sums, products or greatest keys.
  part.in = partial_type(spec);
  if (spec.op == WIDEN_REDUCE_SUMSQ || spec.op == WIDEN_REDUCE_CUMSUM) part.op = WIDEN_REDUCE_SUM;
  if (selects(spec.op)) part.op = finds_index(spec.op) ? WIDEN_REDUCE_ARGMAX : WIDEN_REDUCE_MAX;
  return part;
}

KindInfo describe_reduce() {
  const auto plan_gpu = [](const Spec &spec, widen_target target) {
    const uint32_t own =
        spec.op == WIDEN_REDUCE_CUMSUM ? 1U << gpu::kScan : 1U << gpu::kByLanes | 1U << gpu::kCopy;
    return TargetCode{target, {}, 1U << gpu::kByThread | 1U << gpu::kCombine | own, {}};
  };
  return {.plan = plan_reduce,
          .variant_names = {"along", "down", "wide", "merge", "finish", "short", "peaks",
                            "transposed", "plain-along", "plain-down"},
          .plain_variants = 1U << kPlainAlong | 1U << kPlainDown,
          .part_read_by = reduce_part_read_by,
          .plan_gpu = plan_gpu,
          .gpu_variant_names = {"copy", "by-thread", "by-lanes", "combine", "scan"},
          .schedule_gpu = gpu::schedule_reduce};
}

}  // namespace widen

HALIDE_REGISTER_GENERATOR(widen::ReduceGenerator, reduce)
