// Finds a wrong element's cause by computing it again with each of the usual faults.
#pragma once

#include "apps/harness/exact/oracle.h"

namespace widen::exact {

struct SumElement {
  int64_t count;
  std::function<Term(int64_t)> term;
  std::function<Expectation(const Sum &)> finish;
  widen_type a, b;  // b is absent where the terms are no products
  widen_type accumulator;
  Ending ending;
};

void add_sum_faults(const SumElement &element, Real got, Causes &causes);

// The faults that need no terms to be seen.
void add_result_faults(const Expectation &expected, const Ending &ending, Real got, Causes &causes);

}  // namespace widen::exact
