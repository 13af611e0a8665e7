// Widen stands in for ggml's CPU device. As a device of its own it would split each graph at every
// node that it leaves to ggml, and llama.cpp would turn flash attention off.
#pragma once

#include "apps/ggml/host.h"

namespace widen::ggml {

// From now on, the back ends that this device makes are Widen's.
void stand_in_for(ggml_backend_dev_t cpu);

}  // namespace widen::ggml
