#include "generators/algorithms/rows/operations.h"

#include <cfloat>

#include "generators/formats/range.h"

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

Expr kept_sum(RowPasses &passes, const RowValues &rows, bool of_squares) {
  const RowSum sum(rows, of_squares);
  const Func kept = passes.sums.emplace_back(Func("sum"), sum).first;
  kept(rows.at) = sum.value;
  return kept(rows.at);
}

Expr kept_value(RowPasses &passes, const std::string &name, const Var &row, const Expr &value) {
  const Func kept = passes.values.emplace_back(name);
  kept(row) = value;
  return kept(row);
}

// The values where the case applies, and elsewhere `usual`.
std::vector<Expr> choose(RareCase &rare, const Var &row, const Expr &applies,
                         std::vector<Expr> values, const std::vector<Expr> &usual) {
  rare.applies(row) = applies;
  // So the condition is known before any of the case's passes.
  for (Expr &value : values) value = select_exactly(rare.applies(row), value, 0.0F);
  rare.values(row) = Tuple(values);
  for (size_t at = 0; at < values.size(); ++at) {
    const Expr value =
        values.size() > 1 ? Expr(rare.values(row)[static_cast<int>(at)]) : Expr(rare.values(row));
    values[at] = select_exactly(rare.applies(row), value, usual[at]);
  }
  return values;
}

// What a norm does to the elements of one row.
struct Normalization {
  Expr scale = 1.0F, pivot = 0.0F, mean = 0.0F, factor = 1.0F;

  Expr operator()(Expr x) const {
    if (!is_const_one(scale)) x = strict_float(x * scale);
    for (const Expr &term : {pivot, mean}) x = is_const_zero(term) ? x : strict_float(x - term);
    return is_const_one(factor) ? x : strict_float(x * factor);
  }
};

// Finds the mean, if the norm has one, and the factor. Returns the variance.
Expr measure(const RowInputs &inputs, const Expr &eps, RowPasses &passes, Normalization &row) {
  RowValues x = rows_of(inputs);
  x.read = [&row, stored = x.read](const Expr &at) { return row(stored(at)); };
  const auto average = [&](bool of_squares) {
    return strict_float(kept_sum(passes, x, of_squares) / cast<float>(x.length));
  };
  if (inputs.spec.norm == WIDEN_NORM_LAYER)
    row.mean = kept_value(passes, "mean", inputs.row, average(false));
  Expr variance = kept_value(passes, "variance", inputs.row, average(true));
  row.factor = kept_value(passes, "factor", inputs.row, strict_float(1.0F / sqrt(variance + eps)));
  return variance;
}

// False if squares have left the range, or if the mean's rounding error would show.
Expr is_ordinary(const Expr &mean, const Expr &variance, const Expr &eps) {
  const Expr square = strict_float(variance + eps);
  const Expr eighth = strict_float(mean * 0.125F);
  return exponent_field(square) >= 127 - 100 && is_finite_float(square) &&
         (bits_of(mean) << 1 == 0 || bits_of(variance) > bits_of(strict_float(eighth * eighth)));
}

// The row's largest magnitude, or sqrt(eps), is scaled to about 1. A layer norm first subtracts
// the first element, which is exact where that matters.
Normalization measure_rescaled(const RowInputs &inputs, RowPasses &passes) {
  const RowValues x = rows_of(inputs);
  const RowValues binades{x.at, x.length, [&](const Expr &at) {
                            return reinterpret<float>(bits_of(x.read(at)) & bits_of(INFINITY));
                          }};
  const Expr largest = passes.peaks.emplace_back(binades, inputs.peak_lanes).largest(x.at);
  const Expr field = max(exponent_field(largest), exponent_field(strict_float(sqrt(inputs.eps))));
  Normalization row;
  row.scale = power_of_two(Float(32), 127 - clamp(field, 1, 253));
  if (inputs.spec.norm == WIDEN_NORM_LAYER) row.pivot = strict_float(x.read(0) * row.scale);
  // A constant row needs an eps that has not vanished.
  const Expr eps = max(bits_of(strict_float(inputs.eps * row.scale * row.scale)), bits_of(FLT_MIN));
  measure(inputs, reinterpret<float>(select(bits_of(inputs.eps) << 1 == 0, 0, eps)), passes, row);
  return row;
}

Expr kept_inverse(RowPasses &passes, const RowValues &weights) {
  return kept_value(passes, "inverse", weights.at[0], inverse_of(kept_sum(passes, weights, false)));
}

// A softmax's sum skips the elements of -infinity. Those at a row's end add only zeros, so the
// `plain` inverse serves unless a run starts later. A lone run is read in place.
Expr inverse_of_visible(const RowInputs &inputs, const RowValues &weights, const Expr &plain,
                        RowStages &stages) {
  const RowValues x = rows_of(inputs);
  const auto hidden = [&](const Expr &at) { return hides(WIDEN_F32, x.read(at)); };
  const auto largest = [&](RowPasses &passes, const Expr &length, const auto &read) -> Expr {
    return passes.peaks.emplace_back(RowValues{x.at, length, read}).largest(x.at);
  };
  // The last position at which a run starts, of those from 1 to `last`, or else 0.
  const auto last_start = [&](RowPasses &passes, const Expr &last) {
    return cast<int32_t>(max(0.0F, largest(passes, x.length - 1, [&](const Expr &at) {
                               return select(hidden(at) && !hidden(at + 1) && at < last,
                                             cast<float>(at + 1), 0.0F);
                             })));
  };
  stages.rare.resize(3);
  RareCase &padded = stages.rare[0];
  RareCase &shifted = stages.rare[1];
  RareCase &holed = stages.rare[2];

  // A NaN may hide an infinity from this, but spoils every sum alike.
  const Expr deepest = largest(stages.every_row, x.length, [&](const Expr &at) {
    return reinterpret<float>(bits_of(x.read(at)) ^ Expr(uint32_t{1} << 31));
  });
  const Expr start = last_start(padded.passes, x.length);
  const Visible run{x.length - start, [&](const Expr &number) { return start + number; }};
  const Expr has_holes = !hidden(0) || last_start(shifted.passes, start - 1) > 0;
  const Visible &scan = holed.passes.scans.emplace_back(RowValues{x.at, x.length, hidden});

  const auto either = [&](RareCase &rare, const Expr &applies, const Expr &own, const Expr &usual) {
    return choose(rare, inputs.row, applies, {own}, {usual})[0];
  };
  Expr inverse = either(holed, has_holes, kept_inverse(holed.passes, scan.of(weights)),
                        kept_inverse(shifted.passes, run.of(weights)));
  inverse = either(shifted, start > 0, inverse, plain);
  stages.choice(inputs.row) = either(padded, bits_of(deepest) == bits_of(INFINITY), inverse, plain);
  return stages.choice(inputs.row);
}

}  // namespace

RowStages define_softmax(const RowInputs &inputs, Func out) {
  const Var position = RowVars().position;
  RowStages stages;
  RowPasses &passes = stages.every_row;
  const RowValues x = rows_of(inputs);
  const Func e = passes.rows.emplace_back("weights");
  e(position, inputs.row) = softmax_weight(x, passes.peaks.emplace_back(x, inputs.peak_lanes));
  const RowValues weights = rows_in(e, x);
  const Expr inverse =
      inputs.visible ? kept_inverse(passes, inputs.visible->padded(weights, 0.0F))
                     : inverse_of_visible(inputs, weights, kept_inverse(passes, weights), stages);
  out(position, inputs.row) =
      inputs.conversions.narrow(strict_float(e(position, inputs.row) * inverse), inputs.spec.out);
  return stages;
}

RowStages define_norm(const RowInputs &inputs, Func out) {
  const Spec &spec = inputs.spec;
  const Var position = RowVars().position;
  RowStages stages;
  Normalization usual;
  const Expr variance = measure(inputs, inputs.eps, stages.every_row, usual);
  const Expr ordinary = kept_value(stages.every_row, "ordinary", inputs.row,
                                   select(is_ordinary(usual.mean, variance, inputs.eps), 1, 0));
  RareCase &rescaled = stages.rare.emplace_back();
  Normalization rare = measure_rescaled(inputs, rescaled.passes);
  std::vector<Expr *> kept = {&rare.scale, &rare.factor};
  if (spec.norm == WIDEN_NORM_LAYER) kept.insert(kept.end(), {&rare.pivot, &rare.mean});
  std::vector<Expr> values(kept.size());
  for (size_t at = 0; at < kept.size(); ++at) values[at] = *kept[at];
  stages.choice(inputs.row) = Tuple(
      choose(rescaled, inputs.row, ordinary == 0, values, std::vector<Expr>(kept.size(), 0.0F)));
  for (size_t at = 0; at < kept.size(); ++at)
    *kept[at] = stages.choice(inputs.row)[static_cast<int>(at)];

  const Expr x = rows_of(inputs).read(position);
  // A select would compute both.
  Expr value =
      Internal::Call::make(Float(32), Internal::Call::if_then_else,
                           {ordinary != 0, usual(x), rare(x)}, Internal::Call::PureIntrinsic);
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
