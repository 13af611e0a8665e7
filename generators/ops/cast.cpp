#include "schedules/cpu/cast/cast.h"
#include "generators/ops/kernel_generator.h"
#include "generators/ops/kinds.h"
#include "runtime/tables/cast_spec.h"
#include "schedules/gpu/kernel.h"

namespace widen {

// Out(column, row) = narrow(In(column, row))
class CastGenerator : public KernelGenerator<CastGenerator, kCast, /*kIsPortable=*/true> {
 public:
  void configure() {
    read_parameters();
    in_ = add_input<Buffer<>>("In", storage_type(spec().in), 2);
    out_ = add_output<Buffer<>>("Out", storage_type(spec().out), 2);
  }

  void generate() {
    const Var column("column");
    const Var row("row");
    if (has_block_format(spec())) {
      convert_records();
    } else {
      (*out_)(column, row) = conversions().convert(spec().in, (*in_)(column, row), spec().out);
      if (!is_plain()) schedule_by_hand();
    }
    add_lowering_passes();
  }

  void init_from_context(const Halide::GeneratorContext &context) override {
    KernelGenerator::init_from_context(
        context.with_target(context.target().with_feature(Target::StrictFloat)));
  }

 private:
  // A block format's buffer holds bytes, and its rows are whole records.
  void convert_records() {
    const bool decodes = is_block(spec().in);
    const TypeInfo &type = info(decodes ? spec().in : spec().out);
    const int in_length = decodes ? type.bytes() : type.record_elements;
    const Expr records = in_->dim(0).extent() / in_length;
    const Func in = decodes || variant() != kWhole ? Func(*in_) : checked_input();
    Func out("Out");
    (decodes ? schedule_decoding : schedule_encoding)(in, spec(), conversions(), out);
    if (variant() == kWhole) out.parallel(out.args()[1]);
    *out_ = out;
    in_->dim(0).set_bounds(0, records * in_length);
    out_->dim(0).set_bounds(0, records * (decodes ? type.record_elements : type.bytes()));
  }

  // With no runtime in front of it, the pipeline itself refuses a scale that would overflow.
  Func checked_input() {
    const RDom all(0, in_->dim(0).extent(), in_->dim(1).min(), in_->dim(1).extent());
    const Expr magnitude = abs(conversions().convert(spec().in, (*in_)(all.x, all.y), WIDEN_F32));
    Func largest("largest");
    largest() = 0.0F;
    largest() = select(largest() < magnitude, magnitude, largest());
    Func fits("fits");
    fits() = require(largest() < block_overflow(spec().out), 1, largest(), "is too large for",
                     std::string(info(spec().out).name));
    fits.compute_root();
    const Var k("k");
    const Var row("row");
    Func checked("checked");
    checked(k, row) = select(fits() == 1, (*in_)(k, row), cast(in_->type(), 0));
    return checked;
  }

  void schedule_by_hand() {
    if (gpu_machine()) {
      gpu::schedule_elements(*out_);
    } else {
      schedule_cast(*out_, spec(), machine(), variant() == kWhole);
    }
  }

  Input<Buffer<>> *in_ = nullptr;
  Output<Buffer<>> *out_ = nullptr;
};

KindInfo describe_cast() {
  return {.plan =
              [](const Spec &, const Machine &machine) {
                return TargetCode{machine.target, {}, 1, {}};
              },
          .variant_names = {"rows"},
          .plan_gpu =
              [](const Spec &, widen_target target) {
                return TargetCode{target, {}, 1, {}};
              },
          .gpu_variant_names = {"elements"},
          .schedule_gpu = gpu::schedule_cast};
}

}  // namespace widen

HALIDE_REGISTER_GENERATOR(widen::CastGenerator, cast)
