#include "apps/harness/exact/oracle.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "apps/files/array.h"
#include "apps/harness/problem.h"
#include "runtime/core/gemm_call.h"
#include "runtime/tables/block_formats.h"

namespace widen::exact {
namespace {

using Factors = std::vector<double>;

struct Place {
  int64_t batch, row, column;
};

// The index-th element of a view, in row-major order.
Real value_at(const View &view, int64_t index) {
  return files::load_value(view.type, view.at(view.offset_of(index, view.rank)));
}

void transpose(View &view) {
  std::swap(view.strides[view.rank - 1], view.strides[view.rank - 2]);
}

// The most that quantize-a moves a sum. Each element moves by half a step, and a little for the
// roundings that find it. If the step has no inverse, the element becomes 0.
Real rounding_of_a(const Factors &row, const Factors &column) {
  Real moved = 0;
  for (size_t first = 0; first < row.size(); first += kGroupLength) {
    Real largest = 0;
    Real weights = 0;
    for (size_t k = first; k < first + kGroupLength; ++k) {
      largest = std::max<Real>(largest, std::fabs(row[k]));
      weights += std::fabs(column[k]);
    }
    moved += weights * (largest < 0x1p-121 ? largest : largest / 253);
  }
  return moved;
}

class Gemm : public Oracle {
 public:
  // `b` keeps the call's B alive.
  explicit Gemm(const GemmCall &call, harness::Tensor b = {})
      : call_(call), b_(std::move(b)), steps_(epilogue_type(call.spec)) {
    const bool whole = is_integer(steps_);
    ending_ = {call.spec.out,
               call.spec.activation,
               Arithmetic(steps_).relative,
               whole ? static_cast<Real>(call.integer_min) : call.clamp_min,
               whole ? static_cast<Real>(call.integer_max) : call.clamp_max,
               static_cast<Real>(call.out_zero)};
  }

  // A line is a few columns of one batch.
  int64_t lines() const override { return call_.batches * lines_per_batch(); }
  int64_t terms_per_element() const override { return call_.k * call_.reduced; }

  void expect_line(int64_t line, const Visit &visit) const override {
    const int64_t batch = line / lines_per_batch();
    const int64_t first = line % lines_per_batch() * kColumns;
    std::vector<Factors> columns;
    for (int64_t n = first; n < std::min(first + kColumns, call_.n); ++n) {
      columns.push_back(column_of_b({batch, 0, n}));
    }
    for (int64_t m = 0; m < call_.m; ++m) {
      const Factors row = row_of_a({batch, m, 0});
      Place place{batch, m, first};
      for (const Factors &column : columns) {
        visit(element_at(place), expect(place, row, column));
        ++place.column;
      }
    }
  }

  Causes causes(int64_t element, Real got) const override {
    const Place place{element / call_.n / call_.m, element / call_.n % call_.m, element % call_.n};
    Causes causes;
    add_call_faults(place, got, causes);
    const Factors row = row_of_a(place);
    const Factors column = column_of_b(place);
    add_sum_faults({terms_per_element(),
                    [&](int64_t i) {
                      return Term{row[i], column[i]};
                    },
                    [&](const Sum &sum) { return finish(place, sum, 0); }, call_.a.type,
                    call_.b.type, call_.spec.acc, ending_},
                   got, causes);
    return causes;
  }

 private:
  static constexpr int64_t kColumns = 32;

  int64_t lines_per_batch() const { return divide_up(call_.n, kColumns); }
  int64_t row_at(Place place) const { return place.batch * call_.m + place.row; }
  int64_t column_at(Place place) const { return place.batch * call_.n + place.column; }
  int64_t element_at(Place place) const { return row_at(place) * call_.n + place.column; }
  bool loose() const { return call_.spec.order == WIDEN_ORDER_ANY && is_float(call_.spec.acc); }

  Factors factors(const View &view, int64_t batch, int64_t start, int64_t stride, Real zero) const {
    Factors values;
    values.reserve(terms_per_element());
    for (int64_t reduced = 0; reduced < call_.reduced && call_.k > 0; ++reduced) {
      const int64_t first = view.offset_of(batch + reduced, call_.batch_rank) + start;
      for (int64_t k = 0; k < call_.k; ++k) {
        const Real value = files::load_value(view.type, view.at(first + k * stride));
        values.push_back(static_cast<double>(value - zero));
      }
    }
    return values;
  }

  Factors row_of_a(Place place) const {
    const int64_t *strides = call_.a.strides + call_.batch_rank;
    return factors(call_.a, place.batch, place.row * strides[0], strides[1],
                   call_.a_zero.present() ? value_at(call_.a_zero, row_at(place)) : 0);
  }

  Factors column_of_b(Place place) const {
    const int64_t *strides = call_.b.strides + call_.batch_rank;
    return factors(call_.b, place.batch, place.column * strides[1], strides[0],
                   call_.b_zero.present() ? value_at(call_.b_zero, column_at(place)) : 0);
  }

  Expectation expect(Place place, const Factors &row, const Factors &column) const {
    ExactSum sum;
    for (size_t i = 0; i < row.size(); ++i) sum.add({row[i], column[i]});
    Real flushable = 0;
    if (loose()) {
      const Real normal = smallest_normal(call_.spec.acc);
      for (size_t i = 0; i < row.size(); ++i) {
        if (std::min(std::fabs(row[i]), std::fabs(column[i])) >= normal) continue;
        flushable += std::fabs(Term{row[i], column[i]}.product());
      }
    }
    if (call_.spec.quantize_a != 0) flushable += rounding_of_a(row, column);
    return finish(place, sum.total(), flushable);
  }

  // A program may scale before it adds, or start its sum from C. So the scaled products, C and the
  // bias are taken as the terms of one sum, each rounded at every step that could touch it.
  Expectation finish(Place place, Sum sum, Real flushable) const {
    const auto addends = {std::tuple(&call_.c, element_at(place), call_.beta),
                          std::tuple(&call_.bias, column_at(place), 1.0)};
    const auto is_exact = [&](const View &view) {
      return is_integer(call_.spec.acc) && is_integer(view.type);
    };
    if (is_integer(call_.spec.acc)) {
      Real whole = sum.value;
      for (const auto &[view, index, factor] : addends) {
        if (is_exact(*view)) whole += value_at(*view, index);
      }
      sum = Sum{}.plus(narrowed(WIDEN_I64, whole));
    }

    Arithmetic arithmetic(steps_, loose());
    const Real unscaled = std::max(sum.positive, sum.negative);
    Real magnification = 1;  // of what an early step loses to underflow
    int roundings = call_.c.present() ? 3 : 1;
    const auto scale_by = [&](Real given) {
      const Real factor = narrowed(steps_, given);
      sum = sum.times(factor);
      flushable *= std::fabs(factor);
      magnification *= std::max<Real>(std::fabs(factor), 1);
      roundings += 2;
    };
    if (call_.spec.scale != 0) scale_by(call_.scale);
    if (call_.a_scale.present()) scale_by(value_at(call_.a_scale, row_at(place)));
    if (call_.b_scale.present()) scale_by(value_at(call_.b_scale, column_at(place)));
    if (call_.spec.alpha != 0) scale_by(call_.alpha);
    for (const auto &[view, index, factor] : addends) {
      if (!view->present() || is_exact(*view)) continue;
      sum = sum.plus(factor * narrowed(steps_, value_at(*view, index)));
    }

    arithmetic.absolute *= magnification;
    Estimate estimate = estimate_sum(sum, roundings, arithmetic);
    estimate.error += flushable;
    // Rounding A to bytes costs about a hundredth of the scale.
    estimate.scale +=
        std::min(flushable, call_.spec.quantize_a != 0 ? estimate.scale / 4 : flushable) / kNear;
    estimate.may_overflow |=
        unscaled * magnification * arithmetic.growth(sum.terms + roundings) > arithmetic.largest;
    Ending ending = ending_;
    if (call_.gate.present())
      ending.gate = narrowed(steps_, value_at(call_.gate, element_at(place)));
    return {estimate, ending};
  }

  // The faults that amount to another call.
  void add_call_faults(Place place, Real got, Causes &causes) const {
    const auto suspect = [&](const char *cause, Place at, void (*change)(GemmCall &)) {
      GemmCall changed = call_;
      change(changed);
      const Gemm other(changed);
      if (!other.expect(at, other.row_of_a(at), other.column_of_b(at)).accepts(got)) return;
      causes.emplace_back(cause);
    };
    if (call_.m == call_.k) {
      suspect("A is read transposed; see --trans-a", place, [](GemmCall &c) { transpose(c.a); });
    }
    if (call_.n == call_.k) {
      suspect("B is read transposed; see --trans-b", place, [](GemmCall &c) { transpose(c.b); });
    }
    if (call_.m == call_.n) {
      suspect("the result is transposed", {place.batch, place.column, place.row},
              [](GemmCall &) {});
    }
    suspect("the zero points are ignored", place, [](GemmCall &c) { c.a_zero = c.b_zero = {}; });
    suspect("the bias is left out", place, [](GemmCall &c) { c.bias = {}; });
    suspect("C is left out", place, [](GemmCall &c) { c.c = {}; });
    suspect("the gate is left out", place, [](GemmCall &c) { c.gate = {}; });
  }

  GemmCall call_;
  harness::Tensor b_;
  widen_type steps_;
  Ending ending_;
};

}  // namespace

std::unique_ptr<Oracle> gemm_oracle(widen_gemm_args args) {
  GemmCall call{};
  harness::call_or_throw(check_gemm, args, call);
  if (!is_block(call.spec.b)) return std::make_unique<Gemm>(call);
  const harness::Tensor weights = harness::decoded(args.b);
  args.b = weights.c_tensor();
  const int32_t quantize_a = std::exchange(args.quantize_a, 0);
  harness::call_or_throw(check_gemm, args, call);
  call.spec.quantize_a = quantize_a;
  return std::make_unique<Gemm>(call, weights);
}

}  // namespace widen::exact
