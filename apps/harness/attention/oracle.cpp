#include "apps/harness/exact/oracle.h"

#include <algorithm>

#include "apps/harness/attention/problem.h"
#include "runtime/core/attention_call.h"
#include "runtime/reference/convert.h"

namespace widen::exact {
namespace {

class AttentionOracle : public Oracle {
 public:
  explicit AttentionOracle(const AttentionCall &call) : call_(call) {}

  // A line is one query of one head.
  int64_t lines() const override { return call_.batches * call_.heads * call_.queries; }
  int64_t terms_per_element() const override { return call_.keys; }

  void expect_line(int64_t line, const Visit &visit) const override {
    const int64_t query = line % call_.queries;
    const int64_t head = line / call_.queries % call_.heads;
    const int64_t batch = line / call_.queries / call_.heads;
    const int64_t kv_head = head / (call_.heads / call_.kv_heads);
    const auto read = [batch](const View &view, int64_t first, int64_t second,
                              int64_t third) -> Real {
      return reference::load_double(view.type, element_of(view, batch, first, second, third));
    };
    const Arithmetic arithmetic(WIDEN_F32);
    std::vector<int64_t> seen;
    std::vector<Real> scores;
    std::vector<Real> errors;
    for (int64_t key = 0; key < call_.keys_seen(batch, query); ++key) {
      const Real added = call_.added_to(batch, head, query, key);
      if (added == -INFINITY) continue;
      Real score = 0;
      Real magnitude = 0;
      for (int64_t d = 0; d < call_.depth; ++d) {
        const Real term =
            read(call_.q, head, query, d) * read(call_.k, kv_head, key, d) * call_.scale;
        score += term;
        magnitude += std::fabs(term);
      }
      Real error = (magnitude + std::fabs(added)) * (arithmetic.growth(call_.depth + 6) - 1);
      // tanh is nowhere steeper than its argument, and may be off by 4 ulp.
      if (call_.softcap != 0) {
        score = call_.softcap * std::tanh(score / call_.softcap);
        error += magnitude * (arithmetic.growth(12) - 1) + call_.softcap * arithmetic.absolute;
      }
      seen.push_back(key);
      scores.push_back(score + added);
      errors.push_back(error);
    }
    // Its share has no value.
    if (call_.sinks.present()) {
      scores.push_back(call_.sink_of(batch, head));
      errors.push_back(0);
    }
    const std::vector<Estimate> shares = estimate_softmax(scores, spread_of(scores, errors));
    const Real roundings = arithmetic.growth(static_cast<Real>(seen.size() + 4)) - 1;
    for (int64_t column = 0; column < call_.width; ++column) {
      Estimate sum;
      for (size_t at = 0; at < seen.size(); ++at) {
        const Real value = read(call_.v, kv_head, seen[at], column);
        sum.value += shares[at].value * value;
        sum.scale +=
            (shares[at].value + shares[at].scale) * std::fabs(value) / std::sqrt(seen.size()) +
            smallest_normal(WIDEN_F32);
        sum.error += std::fabs(value) * (shares[at].error + shares[at].value * roundings) +
                     arithmetic.absolute;
      }
      visit(line * call_.width + column, {sum, Ending{call_.out.type}});
    }
  }

 private:
  // A mask may hide a key with a vast finite number. Its error is then vast too, and of no account.
  static Real spread_of(const std::vector<Real> &scores, const std::vector<Real> &errors) {
    Real floor = -INFINITY;
    for (size_t at = 0; at < scores.size(); ++at)
      floor = std::max(floor, scores[at] - errors[at] - 110);
    Real spread = 0;
    for (size_t at = 0; at < scores.size(); ++at) {
      if (scores[at] + errors[at] >= floor) spread = std::max(spread, errors[at]);
    }
    return spread;
  }

  const AttentionCall call_;
};

}  // namespace

std::unique_ptr<Oracle> attention_oracle(const harness::AttentionProblem &problem) {
  const widen_context context = harness::make_context(WIDEN_TARGET_REFERENCE);
  AttentionCall call{};
  harness::call_or_throw(check_attention, problem.args(context), call);
  return std::make_unique<AttentionOracle>(call);
}

}  // namespace widen::exact
