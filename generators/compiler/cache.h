// Compiled code, kept on disk between runs.
#pragma once

#include <functional>
#include <string>

namespace widen {

// What `make` gives, or gave for the same key in any process with the same Halide. A cache that
// cannot be used is passed over.
std::string cached(const std::string &key, const std::function<std::string()> &make);

}  // namespace widen
