#include "runtime/core/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace widen {
namespace {

enum class Answer { kNo, kYes, kTooHard };

// Asks whether sum_i step[i] * x[i] = goal has a solution with 0 <= x[i] <= limit[i]. That is
// NP-hard at worst, but nested strides leave one or two candidates for each term.
class Equation {
 public:
  // Adds step * x for x from low to high.
  void add(int64_t step, int64_t low, int64_t high) {
    constant_ += static_cast<__int128>(step) * (step > 0 ? low : high);
    if (step == 0 || low == high) return;
    step = std::abs(step);
    reach_ += step * (high - low);
    terms_[count_++] = {step, high - low, 0, 0};
  }

  Answer solve(int64_t goal) {
    const __int128 rest = goal - constant_;
    if (rest < 0 || rest > reach_) return Answer::kNo;
    merge_multiples();
    terms_[count_] = {};
    for (int i = count_ - 1; i >= 0; --i) {
      terms_[i].reach = terms_[i + 1].reach + terms_[i].step * terms_[i].limit;
      terms_[i].divisor = std::gcd(terms_[i + 1].divisor, terms_[i].step);
    }
    return search(0, static_cast<int64_t>(rest));
  }

 private:
  struct Term {
    int64_t step, limit;
    int64_t reach, divisor;  // the largest sum, and the gcd, of this term and those after it
  };

  // Sorts the terms by falling step. A term whose step is a multiple of a finer one's, which can
  // fill the gaps, only lengthens that one. Apart, they would give the search countless equal sums.
  void merge_multiples() {
    const auto is_finer = [](const Term &a, const Term &b) { return a.step < b.step; };
    for (Term *next = terms_; next < terms_ + count_; ++next) {
      std::swap(*next, *std::min_element(next, terms_ + count_, is_finer));
    }
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const Term term = terms_[i];
      Term *finer = std::find_if(terms_, terms_ + kept, [&](const Term &each) {
        return term.step % each.step == 0 && term.step / each.step <= each.limit + 1;
      });
      if (finer == terms_ + kept) {
        terms_[kept++] = term;
      } else {
        finer->limit += term.step / finer->step * term.limit;
      }
    }
    count_ = kept;
    std::reverse(terms_, terms_ + count_);
  }

  Answer search(int index, int64_t goal) {
    if (goal == 0) return Answer::kYes;
    if (index == count_ || goal % terms_[index].divisor != 0) return Answer::kNo;
    const Term &term = terms_[index];
    const int64_t first =
        divide_up(std::max<int64_t>(goal - terms_[index + 1].reach, 0), term.step);
    for (int64_t x = first; x <= std::min(term.limit, goal / term.step); ++x) {
      if (--budget_ < 0) return Answer::kTooHard;
      const Answer answer = search(index + 1, goal - x * term.step);
      if (answer != Answer::kNo) return answer;
    }
    return Answer::kNo;
  }

  Term terms_[2 * WIDEN_MAX_RANK + 2];
  int count_ = 0;
  __int128 constant_ = 0;
  int64_t reach_ = 0;
  int64_t budget_ = int64_t{1} << 22;
};

// The addresses of a view's first and last bytes.
std::pair<intptr_t, intptr_t> span_of(const View &view) {
  const int64_t bytes = info(view.type).bytes();
  const auto data = reinterpret_cast<intptr_t>(view.data);
  std::pair<intptr_t, intptr_t> span = {data, data + bytes - 1};
  for (int axis = 0; axis < view.rank; ++axis) {
    (view.strides[axis] < 0 ? span.first : span.second) +=
        view.strides[axis] * (view.shape[axis] - 1) * bytes;
  }
  return span;
}

widen_status report(Answer answer, const char *other, widen_error *error) {
  if (answer == Answer::kNo) return WIDEN_OK;
  if (answer == Answer::kYes) {
    return WIDEN_INVALID(error, "out overlaps %s; give each output element memory of its own",
                         other);
  }
  return WIDEN_INVALID(
      error, "out may overlap %s: the strides are too tangled to tell; use a dense output", other);
}

}  // namespace

widen_status check_no_self_overlap(const View &out, widen_error *error) {
  if (out.elements() == 0) return WIDEN_OK;
  // Two distinct indices first differ along some axis, where one of them is the greater.
  for (int first = 0; first < out.rank; ++first) {
    if (out.shape[first] == 1) continue;
    Equation equation;
    equation.add(out.strides[first], 1, out.shape[first] - 1);
    for (int axis = first + 1; axis < out.rank; ++axis) {
      equation.add(out.strides[axis], 1 - out.shape[axis], out.shape[axis] - 1);
    }
    WIDEN_TRY(report(equation.solve(0), "itself", error));
  }
  return WIDEN_OK;
}

widen_status check_no_overlap(const View &out, const View &input, const char *input_name,
                              widen_error *error) {
  if (!input.present() || input.elements() == 0 || out.elements() == 0) return WIDEN_OK;
  // This settles nearly every call, in a fraction of the time.
  if (const auto written = span_of(out), read = span_of(input);
      written.second < read.first || read.second < written.first) {
    return WIDEN_OK;
  }
  const int64_t out_bytes = info(out.type).bytes();
  const int64_t input_bytes = info(input.type).bytes();
  const auto distance = static_cast<int64_t>(reinterpret_cast<uintptr_t>(input.data) -
                                             reinterpret_cast<uintptr_t>(out.data));
  // Elements that are aligned meet in whole units of the smaller one.
  const int64_t smaller = std::min(out_bytes, input_bytes);
  const int64_t unit = distance % smaller == 0 ? smaller : 1;
  Equation equation;
  for (int axis = 0; axis < out.rank; ++axis) {
    equation.add(out.strides[axis] * out_bytes, 0, out.shape[axis] - 1);
  }
  for (int axis = 0; axis < input.rank; ++axis) {
    equation.add(-input.strides[axis] * input_bytes, 0, input.shape[axis] - 1);
  }
  equation.add(unit, 1 - input_bytes / unit, out_bytes / unit - 1);
  return report(equation.solve(distance), input_name, error);
}

bool same_elements(const View &first, const View &second) {
  return first.data == second.data && info(first.type).bytes() == info(second.type).bytes() &&
         same_shape(first, second) &&
         std::equal(first.strides, first.strides + first.rank, second.strides);
}

View byte_range(const void *data, int64_t bytes) {
  return {static_cast<char *>(const_cast<void *>(data)), WIDEN_U8, 1, {bytes}, {1}};
}

}  // namespace widen
