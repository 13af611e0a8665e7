#include "generators/algorithms/gemm/plain.h"

#include "generators/algorithms/gemm/algorithm.h"
#include "generators/algorithms/gemm/epilogue.h"

namespace widen {

using namespace Halide;

Expr centred(const GemmInputs &inputs, widen_type from, const Expr &stored, const Parameter &zeros,
             const Expr &index, Type type) {
  if (!zeros.defined()) return inputs.conversions.widen(from, stored, type);
  return cast(type, cast<int32_t>(stored) - GemmInputs::read(zeros, {index}));
}

Func define_plain_gemm(const GemmInputs &inputs, Func out) {
  const Spec &spec = inputs.spec;
  const Var n("n");
  const Var m("m");
  Products products;
  products.at = {n, m};
  products.accumulator = storage_type(spec.acc);
  products.a = [&](const Term &term) {
    const Expr stored = GemmInputs::read(inputs.a, {term.step, m}, term.batch);
    return centred(inputs, spec.a, stored, inputs.a_zero, m, products.accumulator);
  };
  products.b = [&](const Term &term) {
    const Expr stored = GemmInputs::read(inputs.b, {n, term.step}, term.batch);
    return centred(inputs, spec.b, stored, inputs.b_zero, n, products.accumulator);
  };
  products.depth = inputs.k;
  products.batches = inputs.batches;
  products.zero = inputs.opaque_zero();
  products.block_length = block_length(spec);
  const BlockSums blocks = multiply_accumulate(products);
  const Total total = add_blocks(products, blocks);

  out(n, m) = epilogue(inputs, total({n, m}), n, m, read_column_values(inputs, n));
  return blocks.sums;
}

void add_estimates(const GemmInputs &inputs, Func out) {
  const auto usual = [](int fixed) { return fixed != 0 ? fixed : 1024; };
  const int m = usual(inputs.spec.m);
  const int n = usual(inputs.spec.n);
  const int k = usual(inputs.spec.k);
  const auto estimate = [](Parameter buffer, const std::vector<int> &extents) {
    for (int axis = 0; buffer.defined() && axis < static_cast<int>(extents.size()); ++axis) {
      buffer.set_extent_constraint_estimate(axis, extents[axis]);
    }
  };
  estimate(inputs.a, {k, m});
  estimate(inputs.b, {n, k});
  estimate(inputs.c, {n, m});
  for (const Parameter &rows : {inputs.a_zero, inputs.a_scale}) estimate(rows, {m});
  for (const Parameter &columns : {inputs.b_zero, inputs.b_scale, inputs.bias})
    estimate(columns, {n});
  estimate(out.output_buffer().parameter(), {n, m});
}

}  // namespace widen
