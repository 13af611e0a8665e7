// The block formats, in plain scalar code that defines the right answer.
#pragma once

#include "runtime/tables/block_formats.h"

namespace widen::reference {

// One group of weights.
class WeightGroup {
 public:
  WeightGroup() = default;
  // The group of `record` that holds its index-th weight.
  WeightGroup(widen_type type, const void *record, int64_t index);

  int code(int64_t k) const { return factors_[k / 16 % 2] * codes_[k % kGroupLength]; }
  int offset_factor(int64_t k) const { return offset_factors_[k / 16 % 2]; }
  float weight(int64_t k) const;

  float scale = 0;
  float offset = -0.0F;  // which changes nothing that it is added to

 private:
  int8_t codes_[kGroupLength] = {};
  int factors_[2] = {1, 1};
  int offset_factors_[2] = {1, 1};
};

// A group of A, as quantize-a rounds it.
struct RoundedGroup {
  explicit RoundedGroup(const float *values);

  float step;
  int8_t q[kGroupLength];
};

// Makes a record of a format that is_written.
void write_record(widen_type type, const float *values, void *record);

}  // namespace widen::reference
