// Which keys an attention's queries see, and in which order.
#pragma once

#include <vector>

#include "apps/ggml/kernels.h"

namespace widen::ggml {

// Neighbouring queries of one sequence.
struct QueryRun {
  int64_t keys() const { return static_cast<int64_t>(cells.size()); }

  int64_t first = 0, count = 0;
  std::vector<int32_t> cells;  // that any of them sees, in the order of writing
  bool is_in_place = true;     // the cells follow each other
  bool is_causal = false;
  std::vector<float> mask;  // [count, keys]; empty if is_causal says it all
};

// For one batch of a FLASH_ATTN_EXT node, and one head of its mask.
std::vector<QueryRun> find_query_runs(const ggml_tensor &node, int64_t batch, int64_t mask_head,
                                      const widen_context &context);

}  // namespace widen::ggml
