// The reference's softmax, norms and attention: plain scalar code that defines the right answer.
#pragma once

#include "runtime/core/attention_call.h"
#include "runtime/core/row_call.h"

namespace widen::reference {

// These write the index-th row.
void softmax_row(const RowCall &call, int64_t index);
void norm_row(const RowCall &call, int64_t index);

void attend(const AttentionCall &call, int64_t batch, int64_t head, int64_t query);

}  // namespace widen::reference
