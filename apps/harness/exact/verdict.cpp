#include "apps/harness/exact/verdict.h"

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <tuple>

#include "apps/files/array_text.h"
#include "apps/harness/tensor.h"
#include "runtime/core/execution.h"

namespace widen::exact {
namespace {

constexpr size_t kKept = 16;

Real value_of(const files::Array &array, int64_t element) {
  int64_t offset = 0;
  for (int axis = array.rank(); axis-- > 0; element /= array.shape[axis]) {
    offset += element % array.shape[axis] * array.strides[axis];
  }
  return array.value(offset);
}

// A total order, so that the verdict is the same for any number of threads.
bool is_worse(const Finding &first, const Finding &second) {
  const auto rank = [](const Finding &finding) {
    const Real distance = std::fabs(finding.got - finding.expected.exact);
    const Real if_nan = finding.outside ? INFINITY : 0;
    const bool unbounded = std::isinf(finding.share_of_bound);
    // Where only one value is accepted, the share says nothing, so the bound before narrowing does.
    const Real share = unbounded ? distance / finding.expected.error : finding.share_of_bound;
    return std::tuple(finding.outside, finding.doubtful, std::isnan(share) ? if_nan : share,
                      std::isnan(distance) ? if_nan : distance, -finding.element);
  };
  return rank(first) > rank(second);
}

void keep_if_worse(const Finding &finding, std::vector<Finding> &worst) {
  if (worst.size() == kKept && !is_worse(finding, worst.back())) return;
  worst.insert(std::upper_bound(worst.begin(), worst.end(), finding, is_worse), finding);
  if (worst.size() > kKept) worst.pop_back();
}

// One element can fit a fault by chance, so a cause must fit most of the worst ones.
std::string likely_cause(const Oracle &oracle, const Verdict &verdict) {
  constexpr int64_t kAffordableTerms = 1 << 18;
  const int64_t samples = std::clamp<int64_t>(kAffordableTerms / (oracle.terms_per_element() + 1),
                                              1, std::min<int64_t>(verdict.outside, kKept));
  std::vector<Causes> fitting(samples);
  for (int64_t i = 0; i < samples; ++i) {
    fitting[i] = oracle.causes(verdict.worst[i].element, verdict.worst[i].got);
  }
  std::string best;
  int64_t most = samples * 3 / 4 - 1;
  for (const std::string &cause : fitting.front()) {
    const int64_t count = std::count_if(fitting.begin(), fitting.end(), [&](const Causes &causes) {
      return std::find(causes.begin(), causes.end(), cause) != causes.end();
    });
    if (count > most) std::tie(best, most) = std::tie(cause, count);
  }
  return best;
}

std::string finding_text(const Finding &finding, const files::Array &got, widen_type out) {
  const Expectation &expected = finding.expected;
  const auto text = [out](Real value) { return files::number_text(value, out); };
  const bool whole = is_integer(out) && expected.error == 0;
  std::string line = harness::Tensor(got).index_text(finding.element) + ": got " +
                     files::number_text(finding.got, got.type) + ", exact " +
                     files::number_text(expected.exact, whole ? WIDEN_I64 : WIDEN_F64) +
                     ", accepted " + text(expected.low);
  if (!same_value(expected.low, expected.high)) line += " to " + text(expected.high);
  if (finding.share_of_bound > 0 && std::isfinite(finding.share_of_bound)) {
    char share[48];
    snprintf(share, sizeof(share), " (%.3Lg times the bound)", finding.share_of_bound);
    line += share;
  }
  return line + "\n";
}

}  // namespace

Verdict judge(const Oracle &oracle, const files::Array &got, const widen_context &context) {
  constexpr int64_t kTasks = 256;
  Verdict verdict;
  if (got.elements() == 0) return verdict;
  std::mutex merging;
  const auto judge_lines = [&](int64_t task, Workspace) {
    Verdict part;
    const Visit visit = [&](int64_t element, const Expectation &expected) {
      const Real value = value_of(got, element);
      const bool outside = !expected.accepts(value);
      part.outside += outside ? 1 : 0;
      const bool doubtful = expected.doubts(value);
      part.doubtful += doubtful ? 1 : 0;
      keep_if_worse({element, value, expected, outside, doubtful, expected.share_of_bound(value)},
                    part.worst);
    };
    const int64_t lines = oracle.lines();
    for (int64_t line = lines * task / kTasks; line < lines * (task + 1) / kTasks; ++line) {
      oracle.expect_line(line, visit);
    }
    const std::lock_guard<std::mutex> lock(merging);
    verdict.outside += part.outside;
    verdict.doubtful += part.doubtful;
    for (const Finding &finding : part.worst) keep_if_worse(finding, verdict.worst);
    return true;
  };
  Execution execution;
  widen_error error{};
  if (execution.prepare(&context, &error) != WIDEN_OK ||
      execution.run(kTasks, execution.threads(), 0, judge_lines, &error) != WIDEN_OK) {
    throw std::runtime_error(error.message);
  }
  if (verdict.outside > 0) verdict.cause = likely_cause(oracle, verdict);
  return verdict;
}

std::string verdict_text(const Verdict &verdict, const files::Array &got, widen_type out,
                         size_t listed) {
  const auto headline = [&](const char *word, int64_t count, const char *state) {
    return word + std::to_string(count) + " of " + std::to_string(got.elements()) +
           " elements are " + state + "\n";
  };
  std::string text = headline("PASS: ", got.elements(), "within the bound");
  if (verdict.doubtful > 0) {
    text = headline("INCONCLUSIVE: ", verdict.doubtful,
                    "far from exact, but the bound is too wide to tell; check a shorter sum");
  }
  if (verdict.outside > 0) text = headline("FAIL: ", verdict.outside, "outside the bound");
  for (size_t i = 0; i < std::min(listed, verdict.worst.size()); ++i) {
    text +=
        (i == 0 ? "worst element " : "next element ") + finding_text(verdict.worst[i], got, out);
  }
  if (verdict.outside == 0) return text;
  return text + "likely cause: " +
         (verdict.cause.empty() ? "no known fault fits; check the flags, and the program's indexing"
                                : verdict.cause) +
         "\n";
}

}  // namespace widen::exact
