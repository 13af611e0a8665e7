#include "generators/algorithms/rows/operations.h"

namespace widen {
namespace {

using namespace Halide;

Expr as_f32(const RowInputs &inputs, widen_type type, const Expr &stored) {
  return inputs.conversions.widen(type, stored, Float(32));
}

RowValues rows_of(const RowInputs &inputs) {
  return {{inputs.row}, inputs.length, [&inputs](const Expr &position) {
            return as_f32(inputs, inputs.spec.in, inputs.element(position));
          }};
}

RowValues kept_rows(RowStages &stages, const std::string &name, const RowValues &like,
                    const Expr &value) {
  const Func kept = stages.rows.emplace_back(name);
  of_row(kept, {RowVars().position}, like.at) = value;
  return rows_in(kept, like);
}

Expr kept_value(RowStages &stages, const std::string &name, const Var &row, const RowSum &sum,
                const Expr &value) {
  const Func kept = stages.values.emplace_back(Func(name), sum).first;
  kept(row) = value;
  return kept(row);
}

}  // namespace

RowStages define_softmax(const RowInputs &inputs, Func out) {
  const Var position = RowVars().position;
  RowStages stages;
  const RowValues x = rows_of(inputs);
  const RowValues e = kept_rows(stages, "weights", x,
                                softmax_weight(x, stages.peaks.emplace_back(x, inputs.peak_lanes)));
  const RowSum sum(e, false);
  const Expr inverse = kept_value(stages, "inverse", inputs.row, sum, inverse_of(sum));
  out(position, inputs.row) =
      inputs.conversions.narrow(strict_float(e.read(position) * inverse), inputs.spec.out);
  return stages;
}

RowStages define_norm(const RowInputs &inputs, Func out) {
  const Spec &spec = inputs.spec;
  const Var position = RowVars().position;
  RowStages stages;
  RowValues x = rows_of(inputs);
  if (spec.norm == WIDEN_NORM_LAYER) {
    const RowSum sum(x, false);
    const Expr mean = kept_value(stages, "mean", inputs.row, sum, mean_of(sum, x.length));
    x = kept_rows(stages, "centred", x, strict_float(x.read(position) - mean));
  }
  const RowSum squares(x, true);
  Expr value = x.read(position) * kept_value(stages, "factor", inputs.row, squares,
                                             norm_factor(squares, x.length, inputs.eps));
  if (spec.weight != 0) {
    value = select_exactly(inputs.has_weight,
                           value * as_f32(inputs, spec.weight, inputs.weight(position)), value);
  }
  if (spec.bias != 0) {
    value = select_exactly(inputs.has_bias,
                           value + as_f32(inputs, spec.bias, inputs.bias(position)), value);
  }
  out(position, inputs.row) = with_value(strict_float(value), [&](const Expr &wide) {
    return inputs.conversions.narrow(wide, spec.out);
  });
  return stages;
}

}  // namespace widen
