// Holds another program's result against an oracle, and says how it fares.
#pragma once

#include "apps/files/array.h"
#include "apps/harness/exact/oracle.h"

namespace widen::exact {

struct Finding {
  int64_t element;
  Real got;
  Expectation expected;
  bool outside, doubtful;
  Real share_of_bound;
};

struct Verdict {
  int64_t outside = 0;
  int64_t doubtful = 0;        // as Expectation::doubts
  std::vector<Finding> worst;  // a few, the worst first
  std::string cause;           // empty if none is outside, or if no known fault fits
};

// `got` has the shape of the problem's result.
Verdict judge(const Oracle &oracle, const files::Array &got, const widen_context &context);

// Lists up to `listed` of the worst elements.
std::string verdict_text(const Verdict &verdict, const files::Array &got, widen_type out,
                         size_t listed);

}  // namespace widen::exact
