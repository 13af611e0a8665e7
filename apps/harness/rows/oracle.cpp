#include "apps/harness/exact/oracle.h"

#include "apps/harness/rows/problem.h"
#include "runtime/tables/row_spec.h"

namespace widen::exact {
namespace {

class RowOracle : public Oracle {
 public:
  explicit RowOracle(const harness::RowProblem &problem)
      : problem_(problem),
        length_(problem.in.shape().back()),
        values_(problem.in.values()),
        weights_(problem.weight.values_or(1)),
        biases_(problem.bias.values_or(0)) {}

  int64_t lines() const override { return static_cast<int64_t>(values_.size()) / length_; }
  int64_t terms_per_element() const override { return length_; }

  void expect_line(int64_t line, const Visit &visit) const override {
    const std::vector<Real> x(&values_[line * length_], &values_[line * length_] + length_);
    const std::vector<Estimate> results = problem_.op == 0 ? estimate_softmax(x, 0) : norm_of(x);
    for (int64_t at = 0; at < length_; ++at)
      visit(line * length_ + at, {results[at], Ending{problem_.out.type()}});
  }

 private:
  // A mean that is off by `shift` moves each element by that, and their root mean square by no
  // more.
  std::vector<Estimate> norm_of(const std::vector<Real> &x) const {
    const Arithmetic arithmetic(WIDEN_F32);
    const auto n = static_cast<Real>(length_);
    Real mean = 0;
    Real shift = 0;
    for (size_t at = 0; problem_.op == WIDEN_NORM_LAYER && at < x.size(); ++at) {
      mean += x[at] / n;
      shift += std::fabs(x[at]) / n * (arithmetic.growth(n + 2) - 1);
    }
    Real squares = 0;
    for (const Real each : x) squares += (each - mean) * (each - mean);
    const Real root =
        std::sqrt(squares / n + narrowed(WIDEN_F32, problem_.eps.value_or(kDefaultEps)));
    const Real least_root = root - shift - std::sqrt(2 * arithmetic.absolute);
    const Real growth =
        least_root > 0 ? root / least_root * arithmetic.growth(n / 2 + 10) : INFINITY;
    std::vector<Estimate> results(x.size());
    for (size_t at = 0; at < x.size(); ++at) {
      const Real weight = weights_[at % weights_.size()];
      const Real scaled = (x[at] - mean) / root * weight;
      const Real reach = std::fabs(scaled) + std::fabs(shift / root * weight);
      results[at].value = scaled + biases_[at % biases_.size()];
      results[at].scale = std::fabs(weight) + std::fabs(scaled) + smallest_normal(WIDEN_F32);
      results[at].error = (reach > 0 ? reach * growth - std::fabs(scaled) : 0) +
                          2 * arithmetic.relative * std::fabs(results[at].value) +
                          arithmetic.absolute * (2 + std::fabs(weight));
    }
    return results;
  }

  const harness::RowProblem &problem_;
  const int64_t length_;
  const std::vector<double> values_, weights_, biases_;
};

}  // namespace

std::unique_ptr<Oracle> row_oracle(const harness::RowProblem &problem) {
  return std::make_unique<RowOracle>(problem);
}

}  // namespace widen::exact
