#include "apps/harness/exact/oracle.h"

#include <stdexcept>

#include "apps/harness/reduce/problem.h"
#include "runtime/core/view.h"

namespace widen::exact {
namespace {

// A line is the run of elements that one result is made from.
class Reduction : public Oracle {
 public:
  explicit Reduction(const harness::ReduceProblem &problem)
      : ending_{problem.out.type()}, in_(problem.in) {
    spec_.op = problem.op;
    spec_.in = in_.type();
    spec_.acc = problem.accumulator;
    spec_.out = problem.out.type();
    const AxisSet axes = problem.reduced_axes();
    for (int axis = 0; axis < in_.rank(); ++axis) {
      View &part = has_axis(axes, axis) ? reduced_ : kept_;
      part.shape[part.rank] = in_.shape()[axis];
      part.strides[part.rank++] = in_.strides()[axis];
      if (axes >> axis == 0) inner_ *= in_.shape()[axis];
    }
    length_ = reduced_.elements();
  }

  int64_t lines() const override { return kept_.elements(); }
  int64_t terms_per_element() const override { return length_; }

 protected:
  Real exact_at(int64_t line, int64_t i) const {
    const int64_t offset = kept_.offset_of(line, kept_.rank) + reduced_.offset_of(i, reduced_.rank);
    return files::load_value(spec_.in, in_.at(offset));
  }
  // Only an i64 is rounded.
  double at(int64_t line, int64_t i) const { return static_cast<double>(exact_at(line, i)); }

  Spec spec_;
  Ending ending_;
  int64_t length_ = 0;
  int64_t inner_ = 1;  // the elements of the axes after the last reduced one

 private:
  harness::Tensor in_;
  View kept_, reduced_;
};

// sum, sumsq, mean and cumsum.
class Summation : public Reduction {
 public:
  using Reduction::Reduction;

  void expect_line(int64_t line, const Visit &visit) const override {
    ExactSum sum;
    for (int64_t i = 0; i < length_; ++i) {
      sum.add(term(line, i));
      if (wraps_in_i64(spec_)) sum.add({static_cast<double>(exact_at(line, i) - at(line, i)), 1});
      if (scans()) visit((line / inner_ * length_ + i) * inner_ + line % inner_, end(sum.total()));
    }
    if (!scans()) visit(line, end(sum.total()));
  }

  Causes causes(int64_t element, Real got) const override {
    const int64_t line = scans() ? element / inner_ / length_ * inner_ + element % inner_ : element;
    Causes causes;
    add_sum_faults(
        {scans() ? element / inner_ % length_ + 1 : length_,
         [&](int64_t i) { return term(line, i); }, [&](const Sum &sum) { return end(sum); },
         spec_.in, squares() ? spec_.in : WIDEN_NO_TYPE, spec_.acc, ending_},
        got, causes);
    return causes;
  }

 private:
  bool scans() const { return spec_.op == WIDEN_REDUCE_CUMSUM; }
  bool squares() const { return spec_.op == WIDEN_REDUCE_SUMSQ; }

  Term term(int64_t line, int64_t i) const {
    const double value = at(line, i);
    return {value, squares() ? value : 1};
  }

  Expectation end(const Sum &sum) const {
    const Arithmetic arithmetic(spec_.acc);
    if (spec_.op != WIDEN_REDUCE_MEAN) {
      return {estimate_sum(sum, squares() ? 1 : 0, arithmetic), ending_};
    }
    // A program may round the count, take its reciprocal, and multiply.
    const Estimate total = estimate_sum(sum, 3, arithmetic);
    const Real error = total.error / length_ + (total.error > 0 ? arithmetic.absolute : 0);
    return {{total.value / length_, error, total.may_overflow,
             total.scale / length_ + arithmetic.absolute / kNear},
            ending_};
  }
};

class Product : public Reduction {
 public:
  using Reduction::Reduction;

  void expect_line(int64_t line, const Visit &visit) const override { visit(line, expect(line)); }

  Causes causes(int64_t line, Real got) const override {
    Causes causes;
    for (const widen_type type : {WIDEN_F32, WIDEN_F16, WIDEN_BF16}) {
      for (const Rounding rounding : {Rounding::kNearestEven, Rounding::kTowardZero}) {
        Real running = 1;
        for (int64_t i = 0; i < length_; ++i) {
          running = narrowed(type, running * at(line, i), rounding);
        }
        if (!same_value(narrowed(spec_.out, running), got)) continue;
        causes.push_back(std::string("the running product is kept in ") + info(type).name +
                         "; accumulate in " + info(spec_.acc).name);
      }
    }
    add_result_faults(expect(line), ending_, got, causes);
    return causes;
  }

 private:
  // The order matters only through range: the factors above 1 alone may overflow, and those below
  // 1 alone may underflow, after which the others magnify what was lost.
  Expectation expect(int64_t line) const {
    Real large = 1;
    Real small = 1;
    Real value = 1;  // times 2^exponent, since even a Real could overflow on the way
    int64_t exponent = 0;
    for (int64_t i = 0; i < length_; ++i) {
      const Real factor = exact_at(line, i);
      int shift = 0;
      value = std::frexp(value * factor, &shift);
      if (!std::isfinite(factor) || factor == 0) continue;
      exponent += shift;
      (std::fabs(factor) > 1 ? large : small) *= std::fabs(factor);
    }
    value = std::scalbln(value, exponent);

    const Arithmetic arithmetic(spec_.acc);
    const Real growth = arithmetic.growth(length_ + 1);
    const bool may_underflow = small < smallest_normal(spec_.acc) * growth;
    const Real lost = std::fabs(value) * arithmetic.relative * (1 + 0x1p-8L) +
                      (may_underflow && value != 0 ? arithmetic.absolute * large : 0);
    const bool may_overflow =
        large * growth > arithmetic.largest || (may_underflow && std::isinf(value));
    const Real error = std::isfinite(value) ? lost * length_ * growth : 0;
    return {{value, std::min(error, largest_finite(WIDEN_F64)), may_overflow,
             may_underflow ? error / kNear : 0},
            ending_};
  }
};

// min, max, argmin and argmax, which have one right answer.
class Selection : public Reduction {
 public:
  using Reduction::Reduction;

  void expect_line(int64_t line, const Visit &visit) const override {
    visit(line, expect(line, true, false));
  }

  Causes causes(int64_t line, Real got) const override {
    Causes causes;
    if (expect(line, true, true).accepts(got)) {
      causes.emplace_back("the last of several equal extremes wins, where the first should");
    }
    if (expect(line, false, false).accepts(got)) {
      causes.emplace_back("a NaN is passed over, where it should win");
    }
    if (!finds_index(spec_.op) && got == 0) {
      causes.emplace_back("the search starts from 0, instead of from the first element");
    }
    return causes;
  }

 private:
  Expectation expect(int64_t line, bool nan_wins, bool last_wins) const {
    const double sign = seeks_least(spec_.op) ? -1 : 1;
    const auto beats = [&](Real first, Real second) {
      if (std::isnan(first) != std::isnan(second)) return std::isnan(first) == nan_wins;
      return sign * first > sign * second;
    };
    int64_t index = 0;
    Real best = exact_at(line, 0);
    for (int64_t i = 1; i < length_; ++i) {
      const Real value = exact_at(line, i);
      if (last_wins ? beats(best, value) : !beats(value, best)) continue;
      index = i;
      best = value;
    }
    return {{finds_index(spec_.op) ? static_cast<Real>(index) : best}, ending_};
  }
};

}  // namespace

std::unique_ptr<Oracle> reduce_oracle(const harness::ReduceProblem &problem) {
  if (problem.op == WIDEN_REDUCE_PROD) return std::make_unique<Product>(problem);
  if (!selects(problem.op)) return std::make_unique<Summation>(problem);
  auto selection = std::make_unique<Selection>(problem);
  if (selection->terms_per_element() > 0) return selection;
  throw std::invalid_argument(std::string(reduce_op_name(problem.op).c_str()) +
                              " of no elements has no result; the reduced axes must not be empty");
}

}  // namespace widen::exact
