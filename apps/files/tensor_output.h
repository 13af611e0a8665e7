// Writing a tensor to an address. A wrong one throws std::invalid_argument, whose message names it.
#pragma once

#include <string>

#include "apps/files/array.h"

namespace widen::files {

// These refuse what is plainly no place for a tensor, or for this one, so that it need not be
// computed first. The type may be absent, and the shape left out, while they are not known.
void check_destination(const std::string &address);
void check_fit(const std::string &address, widen_type type, const Shape &shape = {});

// Writes atomically. A file's other tensors and its metadata stay. Throws std::logic_error unless
// the array is row-major.
void write_tensor(const std::string &address, const Array &array);

}  // namespace widen::files
