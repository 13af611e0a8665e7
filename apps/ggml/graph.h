// Runs a graph on ggml's CPU back end and its threads, with Widen's nodes as custom ones.
#pragma once

#include "apps/ggml/host.h"

namespace widen::ggml {

ggml_status compute(const ggml_cgraph &graph, ggml_backend_t plain, bool is_reference);

// Whether this source of the node may be packed.
bool takes_packed(const ggml_tensor &node, const ggml_tensor &source);

}  // namespace widen::ggml
