// What exact arithmetic says of a problem's result. Elements are numbered in row-major order.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "apps/harness/exact/bounds.h"

namespace widen::harness {
struct AttentionProblem;
struct ReduceProblem;
struct RowProblem;
}  // namespace widen::harness

namespace widen::exact {

using Causes = std::vector<std::string>;
using Visit = std::function<void(int64_t element, const Expectation &)>;

// Safe from many threads.
class Oracle {
 public:
  virtual ~Oracle() = default;

  // Together, the lines visit each element once.
  virtual int64_t lines() const = 0;
  virtual void expect_line(int64_t line, const Visit &visit) const = 0;

  virtual int64_t terms_per_element() const = 0;
  // The faults that would give `got` for an element, the most telling first.
  virtual Causes causes(int64_t /*element*/, Real /*got*/) const { return {}; }
};

struct SumElement {
  int64_t count;
  std::function<Term(int64_t)> term;
  std::function<Expectation(const Sum &)> finish;
  widen_type a, b;  // b is absent where the terms are no products
  widen_type accumulator;
  Ending ending;
};

// Finds a wrong element's cause by computing it again with each of the usual faults.
void add_sum_faults(const SumElement &element, Real got, Causes &causes);

// The faults that need no terms to be seen.
void add_result_faults(const Expectation &expected, const Ending &ending, Real got, Causes &causes);

// Refers to the call's inputs, and never touches the elements of its out. Throws
// std::invalid_argument for a call that widen_gemm would refuse.
std::unique_ptr<Oracle> gemm_oracle(widen_gemm_args args);

// Throws std::invalid_argument if the reduction has no result.
std::unique_ptr<Oracle> reduce_oracle(const harness::ReduceProblem &problem);

// The problem must be one that the reference takes.
std::unique_ptr<Oracle> row_oracle(const harness::RowProblem &problem);

// Throws std::invalid_argument if the attention has no result.
std::unique_ptr<Oracle> attention_oracle(const harness::AttentionProblem &problem);

}  // namespace widen::exact
