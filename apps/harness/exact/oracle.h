// What exact arithmetic says of a problem's result. Elements are numbered in row-major order.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apps/harness/exact/bounds.h"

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
  virtual Causes causes(int64_t element, Real got) const = 0;
};

}  // namespace widen::exact
