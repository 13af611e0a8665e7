#pragma once

#include <iostream>
#include <memory>
#include <sstream>
#include <string>

#include "Halide.h"

namespace widen {

// Halide prints the nest only to standard error.
inline std::string loop_nest(Halide::Pipeline pipeline) {
  std::ostringstream nest;
  const auto restore = [](std::streambuf *buffer) { std::cerr.rdbuf(buffer); };
  const std::unique_ptr<std::streambuf, decltype(restore)> saved(std::cerr.rdbuf(nest.rdbuf()),
                                                                 restore);
  pipeline.print_loop_nest();
  return nest.str();
}

}  // namespace widen
