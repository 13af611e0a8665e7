// Seeded tensors. Their values are made from bits, so they are the same on every machine.
#pragma once

#include <cstdint>
#include <optional>

#include "apps/harness/random.h"
#include "apps/harness/tensor.h"

namespace widen::harness {

enum class Values {
  kOrdinary,  // floats from 1/8 to 4 of either sign; integers of 8 bits over their whole range
  kSmall,     // whole numbers up to 3, whose sums are exact and meet ties when narrowed
  kTiny,      // subnormals, and floats whose products with each other are subnormal
  kExtreme,   // the ends of an integer range; finite floats of any exponent
  kAnyBits,   // NaN and infinity included; integers of any length
};

void fill(const Tensor &tensor, Values values, Random &random);

// Overwrites up to three elements with NaN, infinity, -0 or an end of the range. More would turn
// every sum into NaN.
void add_specials(const Tensor &tensor, Random &random);

void scale_values(const Tensor &tensor, double factor);

// A dense tensor of kOrdinary values, for timing. Absent if the type is.
Tensor ordinary(widen_type type, const Shape &shape);

// An element's storage, zero-extended.
uint64_t load_bits(widen_type type, const void *element);
void store_bits(widen_type type, uint64_t bits, void *element);

// An input may have zero strides. No two elements of an output share memory.
enum class Role { kInput, kOutput };

// Dense, transposed, padded, stepped, reversed or repeating. `unit_axis`, if given, gets stride 1.
// It counts from the end: -1 is the last axis. A block format needs one.
Tensor draw_layout(Random &random, widen_type type, const Shape &shape, Role role,
                   std::optional<int> unit_axis = std::nullopt);

}  // namespace widen::harness
