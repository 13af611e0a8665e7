// What the shared GPU schedules know of a target. Each target's folder holds its row.
#pragma once

#include <string>

#include "Halide.h"
#include "generators/formats/conversions.h"

namespace widen::gpu {

struct Machine {
  const char *halide_features;
  int index_bits;
  bool has_dp4a = false;
  bool is_ieee = false;         // it has every float type, and keeps subnormals
  int tile_rows, tile_columns;  // of a thread's accumulators, if those have 32 bits
  int shared_bytes;             // the most that a block may use
  // Works around the faults of Halide's code generator, and fuses just what the contract fuses.
  Halide::Internal::Stmt (*lower)(const Halide::Internal::Stmt &kernel);
  // Does to Halide's embedded module what cannot be said before code generation. Halide takes no
  // input to be the output, which `in_place` corrects.
  std::string (*finish)(const std::string &module, bool in_place);
  const char *code_start = "";  // the first bytes of what a driver takes, within that module
  bool has_mma = false;         // tensor cores
  bool has_words = false;       // a tensor may be read in units other than its elements
  int unrolled_steps = 1;       // of a GEMM, so that their loads from shared memory overlap
  // Limits finished code to so few registers that this many blocks can run at once.
  std::string (*fit_blocks)(const std::string &code, int blocks) = nullptr;

  Conversions conversions() const { return {is_ieee, is_ieee, is_ieee}; }
};

extern const Machine kCudaMachine, kVulkanMachine;
// For pipelines that Halide's runtime launches.
extern const Machine kWholeCudaMachine;

}  // namespace widen::gpu
