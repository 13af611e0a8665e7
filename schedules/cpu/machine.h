// What the CPU schedules know of a target. Each family's folder holds its rows.
#pragma once

#include <vector>

#include "generators/formats/byte_dot.h"
#include "runtime/tables/kernel.h"
#include "schedules/lowering/cache.h"

namespace widen {

struct InstructionSet;

struct Machine {
  widen_target target;
  const char *halide_target;  // without the system
  int vector_bytes;
  int registers;
  const InstructionSet *instructions;
  ByteDot byte_dot;
  bool has_bf16_dot;
  bool has_lane_operands;  // a multiply takes one lane of a vector in place of a broadcast
  bool has_masks;          // loads and stores of any width take a mask at no cost
  bool has_f16;            // vectors convert between f16 and f32
  bool has_i64;            // and between i64 and floats

  // What has been measured on the CPUs that stop at this instruction set. The defaults suit any.
  int streamed_panels = 0;  // of weights, read side by side for a few rows; 0 for no such variant
  bool fetches_next_block = false;  // of packed weights that no cache holds
  bool widens_nibble_tiles =
      false;  // with quantize-a, for the formats that are quickest to multiply
  int weight_prefetch_bytes = 2048;  // in a stream of packed weights
  int block_prefetch_bytes = 2048;   // the same with quantize-a
  Cache stream_cache = Cache::kL2;   // for those blocks, and for the K and V of a few queries
  int row_prefetch_bytes = 2048;     // of a reduction down an outer axis
  int line_prefetch_bytes = 0;       // of one along a line, unless its loop is light

  // A regex for instructions that `halide_target` permits but the target's CPU test does not.
  const char *forbidden;
  widen_target fallback;  // for which code that has any of those is compiled again
  // What this target has for the instructions of the family's better ones, if it can model those.
  const InstructionSet *models;
  // The register tile of a GEMM, where tuning has chosen one.
  int tile_rows = 0, tile_vectors = 0;
};

// `machine` with what the tuning changes in a pipeline.
Machine tuned(Machine machine, const Tuning &tuning);

// Whether a product with quantize-a can have a register tile of this size.
bool is_block_tile(const Spec &spec, const Machine &machine, int rows, int vectors);

// From worst to best.
std::vector<Machine> x86_machines();
std::vector<Machine> arm_machines();

// Every family's rows.
const std::vector<Machine> &machines();

// Throws std::invalid_argument if the target has no CPU schedules.
const Machine &machine_for(widen_target target);

}  // namespace widen
