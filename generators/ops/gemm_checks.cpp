#include "generators/ops/gemm_checks.h"

#include "runtime/tables/gpu_program.h"

namespace widen {
namespace {

using namespace Halide;

// Reads are promised to be in bounds, so nothing else would check these.
void match_extents(GemmInputs &inputs) {
  const auto match = [](Parameter &buffer, int axis, const Expr &extent) {
    if (buffer.defined()) buffer.set_extent_constraint(axis, extent);
  };
  for (Parameter *rows : {&inputs.a_zero, &inputs.a_scale}) match(*rows, 0, inputs.m);
  for (Parameter *columns :
       {&inputs.b_zero, &inputs.b_scale, &inputs.bias, &inputs.c, &inputs.gate})
    match(*columns, 0, inputs.n);
  for (Parameter *matrix : {&inputs.c, &inputs.gate}) match(*matrix, 1, inputs.m);
  if (inputs.spec.batch_reduce != 0) match(inputs.b, 2, extent_of(inputs.a, 2));
}

// The largest |element - zero point| over the type's range. Zero points that are not read count as
// the worst.
Expr largest_operand(widen_type type, const Parameter &zeros, bool reads_zeros) {
  const Expr lowest(info(type).lowest());
  const Expr highest(info(type).highest());
  if (!zeros.defined()) return max(highest, -lowest);
  if (!reads_zeros) return highest - lowest;
  const RDom each(0, extent_of(zeros, 0));
  const Expr zero = GemmInputs::read(zeros, {each});
  return max(maximum(max(highest - zero, zero - lowest)), 1);
}

}  // namespace

void check_whole_gemm(GemmInputs &inputs, Internal::GeneratorBase &generator) {
  const Spec &spec = inputs.spec;
  const GeneratorContext context = generator.context();
  const Target &target = context.target();
  match_extents(inputs);
  // NaN may pass the first test, and an autoscheduler cannot evaluate the second.
  const auto is_zero = [](const Expr &scalar) { return scalar == 0 && bits_of(scalar) << 1 == 0; };
  if (inputs.alpha.defined()) inputs.k = select(is_zero(inputs.alpha), 0, inputs.k);
  if (inputs.beta.defined())
    inputs.steps = select(is_zero(inputs.beta), Expr(~uint32_t{kStepC}), inputs.steps);

  const Expr batches = cast<int64_t>(inputs.batches);
  if (target.has_feature(Target::Vulkan)) {
    // lavapipe silently ends a thread's loops after 65535 turns, and a pipeline cannot tell that it
    // runs there. Each block of k takes some turns beside its steps.
    const Expr blocks = (inputs.k - 1) / kFloatBlock + 1;
    const Expr turns = gpu::sums_bytes(spec) ? inputs.k / 4 + blocks * cast<int64_t>(60)
                                             : inputs.k + blocks * cast<int64_t>(140);
    generator.add_requirement(batches * turns <= 65000,
                              "some Vulkan drivers cut so long a sum short; use `widen gen`");
  }
  if (is_float(spec.acc)) return;

  const bool reads_zeros = (spec.a_zero != 0 || spec.b_zero != 0) && !target.has_gpu_feature() &&
                           context.autoscheduler_params().name.empty();
  const Expr largest_product = largest_operand(spec.a, inputs.a_zero, reads_zeros) *
                               largest_operand(spec.b, inputs.b_zero, reads_zeros);
  const Expr fits = batches * inputs.k <= Expr(info(spec.acc).highest()) / largest_product;
  const Expr complaint(std::string("this sum could overflow ") + info(spec.acc).name);
  if (!reads_zeros) return generator.add_requirement(fits, complaint);
  // A requirement cannot read a buffer, so every total waits for this instead.
  Func checked("sum_fits");
  checked() = require(fits, cast<uint32_t>(0), complaint);
  inputs.checked_zero = checked.compute_root()();
}

}  // namespace widen
