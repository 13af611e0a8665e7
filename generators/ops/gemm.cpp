#include "schedules/cpu/gemm/gemm.h"
#include "generators/algorithms/gemm/plain.h"
#include "generators/ops/kernel_generator.h"
#include "schedules/cpu/gemm/tile.h"

namespace widen {

// Out(n, m) = epilogue(sum over k of A(k, m) B(n, k)). An argument exists only if the spec asks for
// it. task.cpp and small.h in runtime/ops/gemm pass them in this order.
class GemmGenerator : public KernelGenerator<GemmGenerator, kGemm> {
 public:
  void configure() {
    read_parameters();
    if (variant() == kGemmScan) {
      add_buffer(inputs_.a, "In", WIDEN_BF16, 2);
      out_ = add_output<Buffer<>>("Out", Int(32), 0);
      return;
    }
    const Spec &has = spec();
    if (variant() == kWhole && (has.activation == kAnyActivation || has.b_layout == kPackedB))
      throw std::invalid_argument("activation=any and b-layout=packed need `widen gen`");
    const int axes = 2 + batch_axes(has, static_cast<GemmVariant>(variant()));
    add_buffer(inputs_.a, "A", has.a, axes);
    add_buffer(inputs_.b, "B", has.b, axes);
    if (variant() != kWhole) {
      add_buffer(inputs_.panels, "Panels", has.b, 3);
      add_buffer(inputs_.column_sums, "ColumnSums", WIDEN_I64, 1);
      add_scalar(inputs_.b_is_packed, "BIsPacked", true, Bool());
    }
    add_buffer(inputs_.a_zero, "AZero", has.a_zero != 0 ? has.a : 0, 1);
    add_buffer(inputs_.b_zero, "BZero", has.b_zero != 0 ? has.b : 0, 1);
    add_buffer(inputs_.a_scale, "AScale", has.a_scale, 1);
    add_buffer(inputs_.b_scale, "BScale", has.b_scale, 1);
    add_buffer(inputs_.bias, "Bias", has.bias, 1);
    add_buffer(inputs_.c, "C", has.c, 2);
    const Halide::Type scalar = storage_type(epilogue_type(has));
    add_scalar(inputs_.scale, "Scale", has.scale != 0, scalar);
    add_scalar(inputs_.alpha, "Alpha", has.alpha != 0, scalar);
    add_scalar(inputs_.beta, "Beta", has_beta(has), scalar);
    add_scalar(inputs_.clamp_min, "ClampMin", has.clamp != 0, scalar);
    add_scalar(inputs_.clamp_max, "ClampMax", has.clamp != 0, scalar);
    add_scalar(inputs_.out_zero, "OutZero", has.out_zero != 0, Int(64));
    inputs_.steps = Expr(~uint32_t{0});
    add_scalar(inputs_.steps, "Steps", variant() != kWhole, UInt(32));
    out_ = add_output<Buffer<>>("Out", storage_type(has.out), 2);
  }

  void generate() {
    for (const auto &bind : bindings_) bind();
    Func out("Out");
    if (variant() == kGemmScan) {
      inputs_.a.set_stride_constraint(0, {});
      schedule_scan(inputs_.a, machine(), out);
    } else {
      describe_operands();
      if (variant() == kWhole) require_matching_extents();
      if (using_autoscheduler()) {
        Func sums = define_plain_gemm(inputs_, out);
        // Li2018 fuses all four loops, after which Halide would allocate thousands of batches.
        if (context().autoscheduler_params().name == "Li2018")
          sums.bound(sums.args().back(), 0, inputs_.batches);
      } else if (gpu_machine()) {
        schedule_whole_gemm(inputs_, *gpu_machine(), out);
      } else if (variant() == kGemmDotForm) {
        schedule_dot_form(inputs_, machine(), out);
      } else if (variant() == kGemmStreamed) {
        schedule_streamed_gemm(inputs_, machine(), out);
      } else if (thin()) {
        schedule_thin_gemm(inputs_, machine(), variant() == kGemmThinTurned, out);
      } else if (variant() == kWhole) {
        // Only the runtime can run a product again, if the bf16 dot instruction has flushed.
        schedule_tiled_gemm(inputs_, machine(), kGemmExact, true, out);
      } else {
        schedule_tiled_gemm(inputs_, machine(), static_cast<GemmVariant>(variant()), false, out);
      }
    }
    *out_ = out;
    for (int axis = 0; axis < out.dimensions(); ++axis) {
      out_->dim(axis).set_bounds(0, axis == 0 ? extent_of(inputs_.b, 0) : extent_of(inputs_.a, 1));
    }
    if (using_autoscheduler()) add_estimates(inputs_, out);
    const Geometry geometry = choose_tile(spec(), machine()).geometry();
    if (variant() != kWhole && is_tiled(static_cast<GemmVariant>(variant())) &&
        may_flush(spec(), geometry) && variant() != kGemmExact && !using_autoscheduler()) {
      watch_exponents(get_pipeline(), static_cast<GemmVariant>(variant()), geometry.lanes);
    }
    add_lowering_passes();
  }

 private:
  bool thin() const { return is_thin(static_cast<GemmVariant>(variant())); }

  // Halide lets an input be used only in generate().
  void add_buffer(Halide::Parameter &slot, const std::string &name, widen_type type, int axes) {
    if (type == WIDEN_NO_TYPE) return;
    auto *input = add_input<Buffer<>>(name, storage_type(type), axes);
    bindings_.emplace_back([&slot, input, axes] {
      slot = Halide::ImageParam(*input).parameter();
      for (int axis = 0; axis < axes; ++axis) slot.set_min_constraint(axis, 0);
      if (axes == 1) slot.set_stride_constraint(0, {});
    });
  }

  void add_scalar(Expr &slot, const std::string &name, bool wanted, Halide::Type type) {
    if (!wanted) return;
    auto *input = add_input<Expr>(name, type);
    bindings_.emplace_back([&slot, input] { slot = *input; });
  }

  void describe_operands() {
    Spec has = spec();
    if (thin()) {
      // The runtime may have transposed the product.
      has.m = has.n = 0;
      has.a_layout = kAnyA;
      has.b_layout = variant() == kGemmThin ? kRowMajorB : kTransposedB;
    }
    inputs_.spec = has;
    inputs_.is_checked = variant() == kWhole;
    inputs_.conversions = conversions();
    // The runtime never cuts a tile, and it makes K zero when alpha is.
    const GemmTile tile = choose_tile(has, machine());
    const auto extent = [](int fixed, bool is_whole, const Expr &given) {
      return fixed != 0 && is_whole ? Expr(fixed) : given;
    };
    const bool one_piece = variant() == kWhole || is_one_rectangle(has);
    inputs_.m = extent(has.m, one_piece || has.m <= tile.rows, extent_of(inputs_.a, 1));
    const int widest = using_autoscheduler() ? kMaxColumns : tile.columns();
    inputs_.n = extent(has.n, one_piece || has.n <= widest, extent_of(inputs_.b, 0));
    inputs_.k = extent(has.k, has.alpha == 0 && has.batch_reduce == 0, extent_of(inputs_.a, 0));
    inputs_.a.set_extent_constraint(1, inputs_.m);
    inputs_.b.set_extent_constraint(0, inputs_.n);
    inputs_.a.set_extent_constraint(0, inputs_.k);
    inputs_.b.set_extent_constraint(1, inputs_.k);
    inputs_.batches = 1;
    for (int axis = 2; axis < inputs_.a.dimensions(); ++axis)
      inputs_.batches *= extent_of(inputs_.a, axis);

    const bool dot_form = variant() == kGemmDotForm;
    const bool any_a =
        thin() || variant() == kWhole || variant() == kGemmDeep || variant() == kGemmExact;
    const auto dense_if = [](bool dense) { return dense ? Expr(1) : Expr(); };
    inputs_.a.set_stride_constraint(0, dense_if(!any_a || has.a_layout == kRowMajorA));
    inputs_.a.set_stride_constraint(1, dense_if(has.a_layout == kTransposedA));
    inputs_.b.set_stride_constraint(0, dense_if(has.b_layout == kRowMajorB));
    inputs_.b.set_stride_constraint(1, dense_if(dot_form || has.b_layout == kTransposedB));
  }

  // Reads are promised to be in bounds, so without the runtime nothing else would check these.
  void require_matching_extents() {
    const auto require = [](Halide::Parameter &buffer, int axis, const Expr &extent) {
      if (buffer.defined()) buffer.set_extent_constraint(axis, extent);
    };
    for (Halide::Parameter *rows : {&inputs_.a_zero, &inputs_.a_scale})
      require(*rows, 0, inputs_.m);
    for (Halide::Parameter *columns :
         {&inputs_.b_zero, &inputs_.b_scale, &inputs_.bias, &inputs_.c})
      require(*columns, 0, inputs_.n);
    require(inputs_.c, 1, inputs_.m);
    if (spec().batch_reduce != 0) require(inputs_.b, 2, extent_of(inputs_.a, 2));
  }

  GemmInputs inputs_;
  std::vector<std::function<void()>> bindings_;
  Output<Buffer<>> *out_ = nullptr;
};

}  // namespace widen

HALIDE_REGISTER_GENERATOR(widen::GemmGenerator, gemm)
