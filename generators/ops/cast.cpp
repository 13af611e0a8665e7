#include "schedules/cpu/cast/cast.h"
#include "generators/algorithms/cast/algorithm.h"
#include "generators/ops/kernel_generator.h"
#include "generators/ops/kinds.h"
#include "runtime/tables/cast_spec.h"
#include "schedules/gpu/kernel.h"

namespace widen {

// Out(column, row) = narrow(Gate(column, row) * activation(In(column, row)))
// A variant is an activation, so that each pipeline computes only one.
class CastGenerator : public KernelGenerator<CastGenerator, kCast, /*kIsPortable=*/true> {
 public:
  void configure() {
    read_parameters();
    in_ = add_input<Buffer<>>("In", storage_type(spec().in), 2);
    if (spec().gate != 0) gate_ = add_input<Buffer<>>("Gate", storage_type(spec().gate), 2);
    if (spec().gate != 0 && variant() != kWhole) add_scalar(has_gate_, "HasGate", Bool());
    if (spec().activation == kAnyActivation && variant() == kWhole)
      throw std::invalid_argument("activation=any needs `widen gen`");
    out_ = add_output<Buffer<>>("Out", storage_type(spec().out), 2);
  }

  void generate() {
    bind_inputs();
    if (has_block_format(spec())) {
      convert_records();
    } else {
      convert_elements();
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

  void convert_elements() {
    const Var column("column");
    const Var row("row");
    const Expr gate = gate_ != nullptr ? Expr((*gate_)(column, row)) : Expr();
    (*out_)(column, row) = cast_element(spec(), variant() == kWhole ? spec().activation : variant(),
                                        conversions(), (*in_)(column, row), has_gate_, gate);
    if (is_plain()) return;
    if (gpu_machine()) {
      gpu::schedule_elements(*out_);
    } else {
      schedule_cast(*out_, spec(), machine(), variant() == kWhole);
    }
    // An absent gate must not be read.
    if (!is_const(has_gate_)) Func(*out_).specialize(has_gate_);
  }

  Input<Buffer<>> *in_ = nullptr, *gate_ = nullptr;
  Expr has_gate_ = Halide::Internal::const_true();
  Output<Buffer<>> *out_ = nullptr;
};

static TargetCode plan_cast(const Spec &spec, widen_target target) {
  const uint32_t own = 1U << spec.activation;
  return {target, {}, spec.activation == kAnyActivation ? own - 1 : own, {}};
}

KindInfo describe_cast() {
  const auto names = [](const char *plain) {
    return std::vector{plain, "relu", "gelu", "silu", "gelu-tanh", "tanh", "sigmoid", "exp"};
  };
  return {.plan = [](const Spec &spec,
                     const Machine &machine) { return plan_cast(spec, machine.target); },
          .variant_names = names("rows"),
          .part_read_by =
              [](const Spec &spec, int variant) {
                Spec part = spec;
                part.activation = variant;
                return part;
              },
          .plan_gpu = plan_cast,
          .gpu_variant_names = names("elements"),
          .schedule_gpu = gpu::schedule_cast};
}

}  // namespace widen

HALIDE_REGISTER_GENERATOR(widen::CastGenerator, cast)
