// Whether an output shares memory with an input or with itself. The answer is exact, so disjoint
// blocks of one matrix, and interleaved views, are accepted.
#pragma once

#include "runtime/core/view.h"

namespace widen {

widen_status check_no_self_overlap(const View &out, widen_error *error);

// An absent or empty input overlaps nothing.
widen_status check_no_overlap(const View &out, const View &input, const char *input_name,
                              widen_error *error);

// Whether the two name the same bytes at each index.
bool same_elements(const View &first, const View &second);

// A run of bytes as a view, to ask the questions above.
View byte_range(const void *data, int64_t bytes);

}  // namespace widen
