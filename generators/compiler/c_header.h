// The C face of a generated library: its names, its header, and the functions behind them.
#pragma once

#include <string>
#include <vector>

#include "generators/compiler/library_writer.h"

namespace widen {

struct CFunction {
  std::string name;
  std::string entry_point;  // in runtime/ops/entry_points.h
  std::string arguments;    // the struct that it takes, unless it is bare
  size_t kernel;
  std::string comment;

  bool is_bare() const { return arguments.empty(); }
  std::string signature(const std::string &as) const;
};

// Throws std::invalid_argument for a name that C or the linker could not take.
std::vector<CFunction> c_functions(const std::string &library,
                                   const std::vector<NamedSpec> &kernels);

// Throws std::invalid_argument for a function whose name a standard C header gives to a macro, a
// type or anything else. The family's compiler is asked.
void refuse_standard_names(const std::string &family, const std::vector<CFunction> &functions);

// `types` is the text of widen_types.h.
std::string c_header(const std::string &library, const std::vector<CFunction> &functions,
                     const std::vector<widen_target> &targets, const Destination &to,
                     const std::string &types);

// C++ that follows the kernel table.
std::string c_definitions(const std::vector<CFunction> &functions, const Destination &to);

}  // namespace widen
