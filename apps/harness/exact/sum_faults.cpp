#include "apps/harness/exact/oracle.h"

namespace widen::exact {
namespace {

// Among faults that fit equally, the more precise type is the likelier.
constexpr widen_type kNarrowFloats[] = {WIDEN_F32, WIDEN_F16, WIDEN_BF16, WIDEN_E4M3, WIDEN_E5M2};
constexpr widen_type kNarrowIntegers[] = {WIDEN_I32, WIDEN_I16, WIDEN_I8, WIDEN_U8};

Term single(Real value) {
  return {static_cast<double>(value), 1};
}

class Suspects {
 public:
  Suspects(const SumElement &element, Real got, Causes &causes)
      : element_(element), got_(got), causes_(causes), right_(sum_of(element.term)) {}

  void try_all() {
    if (is_float(element_.accumulator)) {
      try_operands("subnormal inputs are flushed to zero", [](widen_type type, Real value) {
        return is_float(type) && std::fabs(value) < smallest_normal(type) ? 0 : value;
      });
      try_narrow_floats();
      try_narrow_operands();
    } else {
      try_narrow_integers();
    }
    try_terms("the last term is left out; check the loop's remainder",
              [&](int64_t i) { return i + 1 < element_.count ? element_.term(i) : single(0); });
    add_result_faults(element_.finish(right_), element_.ending, got_, causes_);
    if (is_float(element_.accumulator)) try_size_of_error();
  }

 private:
  Sum sum_of(const std::function<Term(int64_t)> &term) const {
    ExactSum sum;
    for (int64_t i = 0; i < element_.count; ++i) sum.add(term(i));
    return sum.total();
  }

  void try_sum(const std::string &cause, const Sum &sum) {
    if (element_.finish(sum).accepts(got_)) causes_.push_back(cause);
  }
  void try_terms(const std::string &cause, const std::function<Term(int64_t)> &term) {
    try_sum(cause, sum_of(term));
  }
  void try_value(const std::string &cause, Real value) {
    try_sum(cause, {value, std::fabs(value), 0, 0});
  }
  void try_operands(const std::string &cause, const std::function<Real(widen_type, Real)> &read) {
    try_terms(cause, [&](int64_t i) -> Term {
      const Term term = element_.term(i);
      return {static_cast<double>(read(element_.a, term.a)),
              static_cast<double>(multiplies() ? read(element_.b, term.b) : term.b)};
    });
  }

  bool multiplies() const { return element_.b != WIDEN_NO_TYPE; }
  Real product(int64_t i) const { return element_.term(i).product(); }
  std::string in_accumulator() const { return std::string(info(element_.accumulator).name); }

  void try_narrow_floats() {
    for (const widen_type type : kNarrowFloats) {
      const bool plausible = info(type).bytes() > 1 || type == element_.a;
      if (!plausible || holds(type, element_.accumulator)) continue;
      const std::string name = info(type).name;
      if (multiplies()) {
        try_terms("the products are rounded to " + name + "; cast both operands to " +
                      in_accumulator() + " before multiplying",
                  [&](int64_t i) { return single(narrowed(type, product(i))); });
      }
      Real fused = 0;
      Real unfused = 0;
      for (int64_t i = 0; i < element_.count; ++i) {
        fused = narrowed(type, fused + product(i));
        unfused = narrowed(type, unfused + narrowed(type, product(i)));
      }
      const std::string cause =
          "the running sum is kept in " + name + "; accumulate in " + in_accumulator();
      try_value(cause, fused);
      if (!same_value(fused, unfused)) try_value(cause, unfused);
    }
  }

  void try_narrow_operands() {
    for (const widen_type type : {WIDEN_F32, WIDEN_TF32, WIDEN_F16, WIDEN_BF16}) {
      if (holds(type, element_.a) && (!multiplies() || holds(type, element_.b))) continue;
      for (const Rounding rounding : {Rounding::kNearestEven, Rounding::kTowardZero}) {
        try_operands(std::string("the inputs are ") +
                         (rounding == Rounding::kTowardZero ? "truncated" : "rounded") + " to " +
                         info(type).name + " first",
                     [&](widen_type, Real value) { return narrowed(type, value, rounding); });
      }
    }
  }

  void try_narrow_integers() {
    for (const widen_type type : kNarrowIntegers) {
      const std::string name = info(type).name;
      try_value("the sum wraps around in " + name + "; accumulate in " + in_accumulator() +
                    ", and saturate when narrowing",
                wrapped(type, right_.value));
      try_value("the sum saturates in " + name, narrowed(type, right_.value));
      if (!multiplies()) continue;
      try_terms("the products wrap around in " + name + "; cast both operands to " +
                    in_accumulator() + " before multiplying",
                [&](int64_t i) { return single(wrapped(type, product(i))); });
    }
    try_terms("sums of two products saturate in i16, as in pmaddubsw", [&](int64_t i) {
      const Real next = i + 1 < element_.count ? product(i + 1) : 0;
      return single(i % 2 == 0 ? narrowed(WIDEN_I16, product(i) + next) : 0);
    });
    for (const widen_type as : {WIDEN_I8, WIDEN_U8}) {
      try_operands(std::string("all bytes are read as ") + info(as).name,
                   [as](widen_type type, Real value) {
                     return info(type).bytes() == 1 ? wrapped(as, value) : value;
                   });
    }
  }

  // A narrow sum in an unknown order cannot be repeated, but its error has a typical size.
  void try_size_of_error() {
    const Real error = std::fabs(got_ - element_.finish(right_).right);
    for (const widen_type type :
         std::initializer_list<widen_type>{element_.a, WIDEN_F32, WIDEN_F16, WIDEN_BF16}) {
      if (!is_float(type) || info(type).bytes() == 1 || holds(type, element_.accumulator)) continue;
      const Real typical = 4 * unit_roundoff(type) * (right_.positive + right_.negative);
      if (error <= typical && same_value(narrowed(type, got_), got_)) {
        causes_.push_back(std::string("partial sums are kept in ") + info(type).name +
                          ", to judge by the size of the error");
      }
    }
  }

  const SumElement &element_;
  Real got_;
  Causes &causes_;
  Sum right_;
};

}  // namespace

void add_sum_faults(const SumElement &element, Real got, Causes &causes) {
  Suspects(element, got, causes).try_all();
}

void add_result_faults(const Expectation &expected, const Ending &ending, Real got,
                       Causes &causes) {
  const std::string out = info(ending.out).name;
  const auto suspect = [&](bool fits, const std::string &cause) {
    if (fits) causes.push_back(cause);
  };
  const auto between = [got](Real low, Real high) { return got >= low && got <= high; };
  const Real low = expected.exact - expected.error;
  const Real high = expected.exact + expected.error;
  suspect(is_integer(ending.out) &&
              got == wrapped(ending.out, std::rint(expected.exact) + ending.out_zero),
          "the result wraps around in " + out + " instead of saturating");
  suspect(between(low, high), "the result is not narrowed to " + out);
  suspect(between(narrowed(ending.out, low, Rounding::kTowardZero, ending.out_zero),
                  narrowed(ending.out, high, Rounding::kTowardZero, ending.out_zero)),
          "the result is truncated to " + out + " instead of rounded to nearest");
  for (const widen_type type : {WIDEN_F32, WIDEN_F16, WIDEN_BF16}) {
    suspect(between(narrowed(type, low), narrowed(type, high)),
            std::string("the result is rounded to ") + info(type).name +
                "; if that is meant, give --out " + info(type).name);
  }
  suspect(std::isnan(expected.right), "a NaN is lost");
  suspect(std::isfinite(expected.right) && !std::isfinite(got),
          "a step overflows, or memory outside the inputs is read");
  suspect(got == 0, "the element is never written");
}

}  // namespace widen::exact
