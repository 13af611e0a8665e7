#include "schedules/cpu/gemm/gemm.h"
#include "generators/algorithms/gemm/algorithm.h"
#include "generators/ops/gemm_checks.h"
#include "generators/ops/kernel_generator.h"
#include "generators/ops/kinds.h"
#include "schedules/cpu/gemm/tile.h"
#include "schedules/gpu/kernel.h"

namespace widen {

// Out(n, m) = epilogue(sum over k of A(k, m) B(n, k))
class GemmGenerator : public KernelGenerator<GemmGenerator, kGemm, /*kIsPortable=*/true> {
 public:
  void configure() {
    read_parameters();
    if (variant() == kGemmScan) {
      add_buffer(inputs_.a, "In", WIDEN_BF16, 2);
      out_ = add_output<Buffer<>>("Out", Int(32), 0);
      return;
    }
    const Spec &has = spec();
    if (variant() == kGemmRoundA) {
      add_buffer(inputs_.a, "A", has.a, 2);
      out_ = add_output<Buffer<>>("Out", UInt(32), 3);
      return;
    }
    if (variant() == kGemmLong) {
      add_buffer(inputs_.a, "A", has.a, 2);
      add_buffer(inputs_.b, "B", has.b, 2);
      out_ = add_output<Buffer<>>("Out", storage_type(has.acc), 3);
      return;
    }
    if (variant() == kGemmBare) {
      add_buffer(inputs_.a, "A", has.a, 2);
      add_buffer(inputs_.panels, "Panels", has.b, 3);
      out_ = add_output<Buffer<>>("Out", storage_type(has.out), 2);
      return;
    }
    if (variant() == kWhole && (has.activation == kAnyActivation || has.b_layout == kPackedB))
      throw std::invalid_argument("activation=any and b-layout=packed need `widen gen`");
    inputs_.steps = Expr(~uint32_t{0});
    const GemmSignature signature(has);
    for (int at = 0; at < static_cast<int>(GemmArgument::kOut); ++at) {
      if (signature.has(static_cast<GemmArgument>(at))) declare(static_cast<GemmArgument>(at));
    }
    out_ = add_output<Buffer<>>("Out", storage_type(has.out), 2);
  }

  void generate() {
    bind_inputs();
    Func out("Out");
    if (variant() == kGemmRoundA) return generate_rounding(out);
    if (variant() == kGemmBare) return generate_bare(out);
    PlainGemm plain;
    if (variant() == kGemmScan) {
      inputs_.a.set_stride_constraint(0, {});
      schedule_scan(inputs_.a, machine(), out);
    } else {
      describe_operands();
      if (variant() == kWhole) check_whole_gemm(inputs_, *this);
      if (is_plain()) {
        plain =
            define_plain_gemm(inputs_, out, /*in_stages=*/variant() != kWhole && !fuses_loops());
      } else if (gpu_machine()) {
        schedule_whole_gemm(inputs_, *gpu_machine(), out);
      } else {
        schedule_on_cpu(out);
      }
    }
    *out_ = out;
    if (variant() == kGemmLong) out_->dim(2).set_min(0);
    for (int axis = 0; axis < std::min(out.dimensions(), 2); ++axis) {
      out_->dim(axis).set_bounds(0, axis == 0 ? extent_of(inputs_.b, 0) : extent_of(inputs_.a, 1));
    }
    if (is_plain()) estimate_extents(plain, out);
    const Geometry geometry = choose_tile(spec(), machine()).geometry();
    if (is_tiled(nest()) && nest() != kGemmExact && may_flush(spec(), geometry) && !is_plain())
      watch_exponents(get_pipeline(), nest(), geometry.lanes);
    if (Halide::Pipeline pipeline = get_pipeline(); spec().quantize_a != 0) align_spills(pipeline);
    add_lowering_passes();
  }

 private:
  // Only the runtime can run a product again, if the bf16 dot instruction has flushed.
  GemmVariant nest() const {
    if (variant() != kWhole) return static_cast<GemmVariant>(variant());
    return spec().quantize_a != 0 ? kGemmBlocksTransposed : kGemmExact;
  }

  // Li2018 fuses all the loops of a stage, after which Halide overrates what that stage reads.
  bool fuses_loops() const { return context().autoscheduler_params().name == "Li2018"; }

  // An autoscheduler plans for the spec's extents, and 1024 where that fixes none.
  void estimate_extents(PlainGemm plain, const Func &out) const {
    // Or Halide would allocate thousands of batches.
    if (fuses_loops()) plain.block_sums.bound(plain.block_sums.args().back(), 0, inputs_.batches);
    const auto usual = [](int fixed) { return fixed != 0 ? fixed : 1024; };
    const int m = usual(inputs_.spec.m);
    const int n = usual(inputs_.spec.n);
    const int k = usual(inputs_.spec.k);
    const auto estimate = [](Halide::Parameter buffer, const std::vector<int> &extents) {
      for (int axis = 0; buffer.defined() && axis < static_cast<int>(extents.size()); ++axis) {
        buffer.set_extent_constraint_estimate(axis, extents[axis]);
      }
    };
    plain.sum.set_estimates({{0, n}, {0, m}});
    estimate(inputs_.a, {k, m});
    estimate(inputs_.b, {n, k});
    estimate(inputs_.c, {n, m});
    for (const Halide::Parameter &rows : {inputs_.a_zero, inputs_.a_scale}) estimate(rows, {m});
    for (const Halide::Parameter &columns : {inputs_.b_zero, inputs_.b_scale, inputs_.bias})
      estimate(columns, {n});
    estimate(out.output_buffer().parameter(), {n, m});
  }

  void generate_rounding(const Func &out) {
    inputs_.spec = spec();
    inputs_.conversions = conversions();
    inputs_.a.set_stride_constraint(0, spec().a_layout == kRowMajorA ? 1 : Expr());
    schedule_rounding(inputs_, machine(), false, out);
    *out_ = out;
    add_lowering_passes();
  }

  // The runtime passes only the buffers' addresses, so all else about them is fixed here.
  void generate_bare(const Func &out) {
    const Spec &has = inputs_.spec = spec();
    inputs_.conversions = conversions();
    inputs_.m = has.m;
    inputs_.n = has.n;
    inputs_.k = has.k;
    inputs_.batches = 1;
    inputs_.steps = Expr(uint32_t{0});
    const auto fix = [](Halide::Parameter buffer, const std::vector<std::pair<int, int>> &axes) {
      for (int axis = 0; axis < buffer.dimensions(); ++axis) {
        buffer.set_min_constraint(axis, 0);
        buffer.set_extent_constraint(axis, axes[axis].first);
        buffer.set_stride_constraint(axis, axes[axis].second);
      }
    };
    const int width = choose_tile(has, machine()).columns();
    fix(inputs_.a, {{has.k, 1}, {has.m, has.k}});
    fix(inputs_.panels, {{width, 1}, {has.k, has.n}, {has.n, width}});
    schedule_on_cpu(out);
    *out_ = out;
    fix(Func(*out_).output_buffer().parameter(), {{has.n, 1}, {has.m, has.n}});
    add_lowering_passes();
  }

  void schedule_on_cpu(const Func &out) {
    switch (info(nest()).nest) {
      case GemmVariantInfo::kLong: return schedule_long_sum(inputs_, machine(), out);
      case GemmVariantInfo::kTotals: return schedule_totals(inputs_, machine(), out);
      case GemmVariantInfo::kDotForm: return schedule_dot_form(inputs_, machine(), out);
      case GemmVariantInfo::kStreamed: return schedule_streamed_gemm(inputs_, machine(), out);
      case GemmVariantInfo::kBlocks:
        return schedule_block_gemm(inputs_, machine(), nest(), variant() == kWhole, out);
      case GemmVariantInfo::kFewRowsNest:
        return schedule_few_rows_gemm(inputs_, machine(), nest(), out);
      default: return schedule_tiled_gemm(inputs_, machine(), nest(), variant() == kWhole, out);
    }
  }

  // A whole pipeline has no packed weights, takes every step, and has at most one batch axis.
  void declare(GemmArgument argument) {
    using Argument = GemmArgument;
    const Spec &has = spec();
    const bool whole = variant() == kWhole;
    const int axes = 2 + batch_axes(has, whole ? kGemmKBlockedRows : nest());
    const Halide::Type scalar = storage_type(epilogue_type(has));
    switch (argument) {
      case Argument::kA: return add_buffer(inputs_.a, "A", has.a, axes);
      case Argument::kB: return add_buffer(inputs_.b, "B", has.b, axes);
      case Argument::kPanels:
        if (variant() == kGemmTotals) return add_buffer(inputs_.panels, "Sums", has.acc, 3);
        return whole ? void()
                     : add_buffer(inputs_.panels, "Panels",
                                  is_block(has.b) ? UInt(32) : storage_type(has.b), 3);
      case Argument::kLoose:
        return whole ? void()
                     : add_buffer(inputs_.loose, "Loose",
                                  UInt(block_format(has.b).loose_bytes() == 1 ? 8 : 16), 3);
      case Argument::kRoundedA:
        return whole ? void() : add_buffer(inputs_.rounded_a, "RoundedA", UInt(32), 3);
      case Argument::kColumnSums:
        return whole ? void() : add_buffer(inputs_.column_sums, "ColumnSums", WIDEN_I64, 1);
      case Argument::kBIsPacked:
        return whole ? void() : add_scalar(inputs_.b_is_packed, "BIsPacked", Bool());
      case Argument::kAZero: return add_buffer(inputs_.a_zero, "AZero", has.a, 1);
      case Argument::kBZero: return add_buffer(inputs_.b_zero, "BZero", has.b, 1);
      case Argument::kAScale: return add_buffer(inputs_.a_scale, "AScale", has.a_scale, 1);
      case Argument::kBScale: return add_buffer(inputs_.b_scale, "BScale", has.b_scale, 1);
      case Argument::kBias: return add_buffer(inputs_.bias, "Bias", has.bias, 1);
      case Argument::kC: return add_buffer(inputs_.c, "C", has.c, 2);
      case Argument::kGate: return add_buffer(inputs_.gate, "Gate", has.gate, 2);
      case Argument::kScale: return add_scalar(inputs_.scale, "Scale", scalar);
      case Argument::kAlpha: return add_scalar(inputs_.alpha, "Alpha", scalar);
      case Argument::kBeta: return add_scalar(inputs_.beta, "Beta", scalar);
      case Argument::kClampMin: return add_scalar(inputs_.clamp_min, "ClampMin", scalar);
      case Argument::kClampMax: return add_scalar(inputs_.clamp_max, "ClampMax", scalar);
      case Argument::kOutZero: return add_scalar(inputs_.out_zero, "OutZero", Int(64));
      case Argument::kSteps: return whole ? void() : add_scalar(inputs_.steps, "Steps", UInt(32));
      case Argument::kOut: return;
    }
  }

  void describe_operands() {
    Spec has = spec();
    if (is_for_few_rows(nest())) {
      // The runtime may have transposed the product.
      has.m = variant() == kGemmOneRowTransposed ? 1 : 0;
      has.n = 0;
      has.a_layout = kAnyA;
      has.b_layout = variant() == kGemmFewRows ? kRowMajorB : kTransposedB;
    }
    // Threads share the sum.
    if (variant() == kGemmLong) has.k = 0;
    inputs_.spec = has;
    inputs_.is_checked = variant() == kWhole;
    inputs_.conversions = conversions();
    // The runtime never cuts a tile, and it makes K zero when alpha is.
    const GemmTile tile = choose_tile(has, machine());
    const auto extent = [](int fixed, bool is_whole, const Expr &given) {
      return fixed != 0 && is_whole ? Expr(fixed) : given;
    };
    const bool one_piece = variant() == kWhole || is_one_macro_tile(has);
    inputs_.m = extent(has.m, one_piece || has.m <= (has.quantize_a != 0 ? 1 : tile.rows),
                       extent_of(inputs_.a, 1));
    const int widest = is_plain() ? kMaxColumns : plan_gemm(has, machine()).geometry.panel_columns;
    inputs_.n = extent(has.n, one_piece || has.n <= widest, extent_of(inputs_.b, 0));
    inputs_.k = extent(has.k, has.alpha == 0 && has.batch_reduce == 0, extent_of(inputs_.a, 0));
    inputs_.a.set_extent_constraint(1, inputs_.m);
    inputs_.b.set_extent_constraint(0, inputs_.n);
    inputs_.a.set_extent_constraint(0, inputs_.k);
    inputs_.b.set_extent_constraint(1, inputs_.k);
    inputs_.batches = 1;
    for (int axis = 2; axis < inputs_.a.dimensions(); ++axis)
      inputs_.batches *= extent_of(inputs_.a, axis);

    const bool dot_form = nest() == kGemmDotForm;
    const auto layout = info(nest()).a;
    const bool any_a = layout == GemmVariantInfo::kAny ||
                       (layout == GemmVariantInfo::kRows && reads_any_a(has, tile.geometry()));
    const auto dense_if = [](bool dense) { return dense ? Expr(1) : Expr(); };
    inputs_.a.set_stride_constraint(0, dense_if(!any_a || has.a_layout == kRowMajorA));
    inputs_.a.set_stride_constraint(1, dense_if(has.a_layout == kTransposedA));
    inputs_.b.set_stride_constraint(0, dense_if(has.b_layout == kRowMajorB));
    inputs_.b.set_stride_constraint(1, dense_if(dot_form || has.b_layout == kTransposedB));
    if (is_block(has.b)) describe_records();
  }

  void describe_records() {
    const TypeInfo &type = info(spec().b);
    const Expr records = inputs_.k / type.record_elements;
    inputs_.a.set_extent_constraint(0, records * type.record_elements);
    inputs_.b.set_extent_constraint(1, records * type.bytes());
    inputs_.b.set_stride_constraint(1, 1);
    for (Halide::Parameter *packed : {&inputs_.panels, &inputs_.loose}) {
      if (packed->defined()) packed->set_stride_constraint(1, kBlockPanelColumns);
    }
    if (inputs_.rounded_a.defined())
      inputs_.rounded_a.set_stride_constraint(1,
                                              block_geometry(spec(), machine()).packed_bytes / 4);
  }

  GemmInputs inputs_;
  Output<Buffer<>> *out_ = nullptr;
};

static Spec gemm_part_read_by(const Spec &spec, int variant) {
  Spec part;
  part.a = spec.a;
  part.b = spec.b;
  part.acc = spec.acc;
  part.n = spec.n;
  part.a_layout = spec.a_layout;
  part.b_layout = spec.b_layout;
  part.quantize_a = spec.quantize_a;
  if (variant == kGemmRoundA || variant == kGemmLong || variant == kGemmScan) return part;
  part = spec;
  if (variant != kGemmDotForm) part.order = WIDEN_ORDER_FIXED;
  if (variant == kGemmTotals) part.a = part.b = spec.acc;
  return part;
}

KindInfo describe_gemm() {
  const auto plan_gpu = [](const Spec &spec, widen_target target) {
    uint32_t variants = 0;
    for (const int64_t m : {1, gpu::kFewRowsLimit + 1}) {
      for (const bool in_any_order : {false, gpu::any_order_type(spec, target) != 0})
        variants |= 1U << gpu::gemm_variant(spec.m != 0 ? spec.m : m, in_any_order);
    }
    const uint32_t rounding = spec.quantize_a != 0 ? 1U << gpu::kRounding : 0;
    const int32_t panel = is_block(spec.b) ? kBlockPanelColumns : gpu::kPanelColumns;
    return TargetCode{target, {16, 64, panel, 1, 0}, variants | rounding, {}};
  };
  std::vector<const char *> names;
  for (const GemmVariantInfo &variant : kGemmVariants) names.push_back(variant.name);
  return {.plan = plan_gemm,
          .variant_names = names,
          .plain_variants = 1U << kGemmPlain,
          .part_read_by = gemm_part_read_by,
          .plan_gpu = plan_gpu,
          .gpu_variant_names = {"tiled", "few-rows", "round-a", "any-order"},
          .schedule_gpu = gpu::schedule_gemm,
          .has_weights = true};
}

}  // namespace widen

HALIDE_REGISTER_GENERATOR(widen::GemmGenerator, gemm)
