// The command line. A wrong one throws std::invalid_argument.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace llm {

struct Options {
  std::string model;
  std::optional<std::string> prompt, logits;
  std::vector<int32_t> tokens;
  int64_t count = 0, chunk = 512;
  bool exact = false, prints_tokens = false, on_cuda = false;
};

// It also sets the context's target and threads. Returns nothing once it has printed the help.
std::optional<Options> read_options(int argc, char **argv);

}  // namespace llm
