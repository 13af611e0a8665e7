// The system's compiler and binutils for a CPU family, which is "x86" or "arm".
#pragma once

#include <string>
#include <vector>

namespace widen {

// Runs `tool` (g++, ld, objcopy, objdump or ar), or its cross form if the family is not the host's.
std::string run_family_tool(const std::string &family, const std::string &tool,
                            std::vector<std::string> arguments);

}  // namespace widen
