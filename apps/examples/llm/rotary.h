// Rotary position embedding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace llm {

class Rotary {
 public:
  // Pair i of a head turns by base^(-i / pairs) / factors[i] for each position.
  Rotary(double base, const std::vector<float> &factors);

  // The cosine and the sine of each pair, at `count` positions. Each is rounded once from f64.
  std::vector<float> table(int64_t first, int64_t count) const;

  // x is [count, heads, width], and the table ends at `end`. Both are where the kernels work.
  void turn(const float *end, int64_t count, int64_t heads, int64_t width, float *x) const;
  size_t table_size(int64_t count) const { return 2 * frequencies_.size() * count; }

 private:
  std::vector<double> frequencies_;
};

}  // namespace llm
