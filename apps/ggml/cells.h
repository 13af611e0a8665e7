// The order in which a cache's cells were written. llama.cpp puts a sequence's keys in whichever
// cells are free, but writes them in order, so a sum in that order is the same wherever they lie.
#pragma once

#include <vector>

#include "apps/ggml/kernels.h"

namespace widen::ggml {

// Follows what is copied to and from the buffers that this type makes, as when a state is saved.
void watch_buffers_of(ggml_backend_buffer_type &type);

// `cells` are the addresses of rows of the tensor. They are about to be written, in this order.
void note_writing(const ggml_tensor &tensor, const std::vector<char *> &cells);

// When each was last written. A later time is greater, and 0 means that it is not known.
std::vector<uint64_t> times_of(const ggml_tensor &tensor, const std::vector<char *> &cells);

}  // namespace widen::ggml
