// The reference's conversions: plain scalar code that defines the right answer.
#pragma once

#include <cstdint>

#include "runtime/tables/types.h"

namespace widen::reference {

// The exact value of an element. tf32 is rounded on load. Integers must fit in 53 bits.
double load_double(widen_type type, const void *element);
int64_t load_integer(widen_type type, const void *element);

// Narrowing: one rounding, to nearest even. In an integer type, `zero_point` is added after the
// rounding and before the saturation.
void store_double(widen_type type, double value, void *element, int64_t zero_point = 0);
void store_integer(widen_type type, int64_t value, void *element, int64_t zero_point = 0);

void convert(widen_type from, const void *source, widen_type to, void *destination);

}  // namespace widen::reference
