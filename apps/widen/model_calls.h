// The calls that llama.cpp's back end makes for a model, and what tuning them gains.
#pragma once

#include <string>
#include <vector>

#include "apps/tune/record.h"

namespace widen::cli {

struct ModelCall {
  tune::Job job;
  bool is_for_prompts;  // or else for generating
  double count;         // in one pass through the model; 0 for a longer context than the usual
};

// Of a GGUF file. `flags` has the target and the threads. Throws std::invalid_argument if there is
// nothing to tune.
std::vector<ModelCall> calls_of_model(const std::string &path, const tune::Job &flags);

// A line for each call that has an entry, and the gain over them all.
std::string table_of_gains(const std::vector<ModelCall> &calls,
                           const std::vector<tune::Entry> &entries);

}  // namespace widen::cli
