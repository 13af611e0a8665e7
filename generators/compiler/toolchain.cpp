#include "generators/compiler/toolchain.h"

#include "generators/compiler/process.h"
#include "runtime/tables/targets.h"

namespace widen {

std::string run_family_tool(const std::string &family, const std::string &tool,
                            std::vector<std::string> arguments) {
  const bool cross = family != kHostFamily;
  const bool arm = family == "arm";
  const std::string prefix = !cross ? "" : arm ? "aarch64-linux-gnu-" : "x86_64-linux-gnu-";
  // The compiler's package brings the binutils.
  const std::string package = !cross ? "g++"
                              : arm  ? "g++-aarch64-linux-gnu"
                                     : "g++-x86-64-linux-gnu";
  arguments.insert(arguments.begin(), prefix + tool);
  return run_tool(arguments, package);
}

}  // namespace widen
