#include "schedules/cpu/rows.h"
#include "generators/algorithms/gemm/inputs.h"
#include "generators/ops/kernel_generator.h"
#include "generators/ops/kinds.h"
#include "schedules/gpu/kernel.h"

namespace widen {

// Out(position, row) = the softmax or the norm of that row of In
template <typename Derived, Kind kKind>
class RowGenerator : public KernelGenerator<Derived, kKind> {
 public:
  void configure() {
    this->read_parameters();
    const Spec &spec = this->spec();
    const bool whole = this->variant() == this->kWhole;
    this->add_buffer(in_, "In", spec.in, 2);
    if (spec.weight != 0) this->add_buffer(weight_, "Weight", spec.weight, whole ? 1 : 2);
    if (spec.bias != 0) this->add_buffer(bias_, "Bias", spec.bias, whole ? 1 : 2);
    if (kKind == kNorm) this->add_scalar(inputs_.eps, "Eps", Halide::Float(32));
    inputs_.has_weight = inputs_.has_bias = Halide::Internal::const_true();
    if (spec.weight != 0 && !whole)
      this->add_scalar(inputs_.has_weight, "HasWeight", Halide::Bool());
    if (spec.bias != 0 && !whole) this->add_scalar(inputs_.has_bias, "HasBias", Halide::Bool());
    out_ = this->template add_output<Halide::Buffer<>>("Out", storage_type(spec.out), 2);
  }

  void generate() {
    this->bind_inputs();
    inputs_.spec = this->spec();
    inputs_.conversions = this->conversions();
    const bool whole = this->variant() == this->kWhole;
    const Halide::Expr length = extent_of(in_, 0);
    inputs_.length = length;
    inputs_.element = [this](const Halide::Expr &at) {
      return GemmInputs::read(in_, {at, inputs_.row});
    };
    inputs_.weight = [this](const Halide::Expr &at) { return GemmInputs::read(weight_, {at}); };
    inputs_.bias = [this](const Halide::Expr &at) { return GemmInputs::read(bias_, {at}); };
    Halide::Func out("Out");
    const RowStages stages = (kKind == kNorm ? define_norm : define_softmax)(inputs_, out);
    schedule_rows(inputs_, stages, this->machine(), whole, out);
    // An absent vector must not be read.
    specialize_each(out, {inputs_.has_weight, inputs_.has_bias});
    *out_ = out;
    for (int axis = 0; axis < 2; ++axis) out_->dim(axis).set_bounds(0, extent_of(in_, axis));
    for (Halide::Parameter *vector : {&weight_, &bias_}) {
      if (!vector->defined()) continue;
      vector->set_extent_constraint(0, length);
      vector->set_stride_constraint(0, 1);
    }
    if (whole)
      this->get_pipeline().add_requirement(length <= kLongestRow, "a row has over 2^24 elements");
    for (const RareCase &rare : stages.rare)
      skip_unless(this->get_pipeline(), rare.applies, rare.values);
    this->add_lowering_passes();
  }

 private:
  Halide::Parameter in_, weight_, bias_;  // (position, row), and (position, ...)
  RowInputs inputs_;
  Halide::GeneratorOutput<Halide::Buffer<>> *out_ = nullptr;
};

class SoftmaxGenerator : public RowGenerator<SoftmaxGenerator, kSoftmax> {};
class NormGenerator : public RowGenerator<NormGenerator, kNorm> {};

KindInfo describe_softmax() {
  return {.plan = plan_rows,
          .variant_names = {"rows"},
          .plan_gpu =
              [](const Spec &spec, widen_target target) {
                return TargetCode{target, {}, spec.kind == kSoftmax ? 3U : 1U, {}};
              },
          .gpu_variant_names = {"rows", "visible"},
          .schedule_gpu = gpu::schedule_rows};
}

KindInfo describe_norm() {
  return describe_softmax();
}

}  // namespace widen

HALIDE_REGISTER_GENERATOR(widen::SoftmaxGenerator, softmax)
HALIDE_REGISTER_GENERATOR(widen::NormGenerator, norm)
