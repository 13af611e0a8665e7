// How the threads of a block share one tile of a GEMM's output.
#pragma once

#include <algorithm>

#include "runtime/tables/block_formats.h"
#include "runtime/tables/gpu_program.h"
#include "runtime/tables/tuning.h"
#include "schedules/gpu/machine.h"
#include "schedules/gpu/mma.h"

namespace widen::gpu {

// For tensor cores, operands are packed in words of this many bytes, which are a lane's share of a
// step.
inline constexpr int kWordBytes = kMmaBytes / kQuadLanes;

// The rows or the columns of a block's tile.
struct Side {
  int threads, each;
  // For zero points, each thread has one more row or column, of ones, to sum the other operand.
  bool ones = false;
  // A thread's part is runs of neighbours, so that one instruction can load a run, and neighbouring
  // threads use different banks.
  int longest_run = kRun;
  // Of a packed line. It keeps threads that differ in k off each other's banks.
  int padding = kRun;

  int extent() const { return threads * each; }
  int sums() const { return each + (ones ? 1 : 0); }
  int run() const { return std::min(longest_run, each); }
  int stored() const { return extent() + padding; }

  Halide::Expr place(const Halide::Expr &thread, const Halide::Expr &own) const {
    return (own / run() * threads + thread) * run() + own % run();
  }
  Halide::Expr thread_of(const Halide::Expr &place) const { return place / run() % threads; }
  Halide::Expr own_of(const Halide::Expr &place) const {
    return place / (run() * threads) * run() + place % run();
  }
};

struct GemmTile {
  Side columns, rows;
  int blocks;       // of k, summed side by side
  int step_length;  // the k of one step
  int steps;        // in a packed chunk
  bool uses_mma = false;
  widen_type mma_floats = WIDEN_NO_TYPE;  // what both operands are packed as, unless they are bytes
  int block_length = kFloatBlock;
  int unrolled_steps = 1;

  const Side &side_of(GemmTensor operand) const { return operand == kA ? rows : columns; }
  // The elements or words of one step, and of one chunk.
  int members() const { return uses_mma ? kQuadLanes : step_length; }
  // Every thread reads the same few rows, so A is packed along k, with padding between its rows.
  bool packs_whole_rows() const { return rows.threads == 1 && step_length == 1; }
  int stored_steps() const { return steps * 3 / 2; }
  int member_length() const { return step_length / members(); }
  int packed(GemmTensor operand) const {
    return side_of(operand).extent() * steps * members() * blocks;
  }
};

// Where a thread lies among the tile's columns and rows, if it uses tensor cores. Those of a warp
// form a patch of 4 by 8.
struct Seat {
  Halide::Expr across, down;

  static Seat of_thread(const GemmTile &tile, const Halide::Expr &thread) {
    const Halide::Expr warp = thread / (kQuadLanes * kWarpQuads);
    return {warp % warps_across(tile) * kQuadLanes + thread % kQuadLanes,
            warp / warps_across(tile) * kWarpQuads + thread / kQuadLanes % kWarpQuads};
  }
  Halide::Expr thread(const GemmTile &tile) const {
    const Halide::Expr warp = down / kWarpQuads * warps_across(tile) + across / kQuadLanes;
    return (warp * kWarpQuads + quad()) * kQuadLanes + place_in_quad();
  }
  Halide::Expr quad() const { return down % kWarpQuads; }
  Halide::Expr place_in_quad() const { return across % kQuadLanes; }

  // The row or column of the tile that this thread gives its share of, as gpu/mma.h asks.
  Halide::Expr line_to_give(const GemmTile &tile, GemmTensor operand,
                            const Halide::Expr &own) const {
    if (operand == kA) return tile.rows.place(down, own);
    return tile.columns.place(across / kQuadLanes * kQuadLanes + quad() / 2,
                              own / 2 * 2 + quad() % 2);
  }

 private:
  static int warps_across(const GemmTile &tile) { return tile.columns.threads / kQuadLanes; }
};

// kTiled spreads its threads over rows and columns, and takes one block of k at a time. kFewRows
// spreads them over columns and 8 blocks, since the contract lets blocks be summed side by side.
inline GemmTile choose_tile(const Spec &spec, const Machine &machine, GemmVariant variant,
                            const Tuning &tuning = {}) {
  const bool wide = info(spec.acc).bytes() == 8;
  const bool bytes = sums_bytes(spec);
  GemmTile tile{{kThreads / kFewRowsBlocks, 1},
                {1, 4},
                0,
                bytes ? 4 : 1,
                bytes || (wide && variant == kFewRows) ? 8 : 16};
  const bool tiled = variant != kFewRows;
  if (tiled) {
    tile.columns = {16, machine.tile_columns / (wide ? 2 : 1)};
    tile.rows = {16, machine.tile_rows};
  }
  if (wide)
    tile.columns.longest_run = tile.rows.longest_run = tile.columns.padding = tile.rows.padding = 2;
  if (spec.quantize_a != 0) {
    // A group's products take registers beside the sums, and twice as many if it has two factors.
    if (block_format(spec.b).has_factors() && tiled) tile.columns.each /= 2;
    if (variant == kFewRows) tile.rows.each = 1;
    tile.step_length = kGroupLength;
    tile.steps = tiled ? 2 : 4;
  } else {
    if (tuning.tile_rows != 0) tile.rows.each = tuning.tile_rows;
    if (tuning.tile_vectors != 0) tile.columns.each = tuning.tile_vectors;
  }
  tile.blocks = kThreads / tile.columns.threads / tile.rows.threads;
  tile.columns.ones = bytes && spec.b_zero != 0;
  tile.rows.ones = bytes && spec.a_zero != 0;
  tile.uses_mma = (bytes || spec.quantize_a != 0 || variant == kAnyOrder) && tiled &&
                  machine.has_mma && tile.rows.each > 1 && tile.columns.each > 1;
  if (tile.uses_mma) {
    if (variant == kAnyOrder) tile.mma_floats = any_order_type(spec, WIDEN_TARGET_CUDA);
    tile.step_length = kMmaBytes / (variant == kAnyOrder ? info(tile.mma_floats).bytes() : 1);
    // Each block waits for its first chunk. A longer one would let truncation stall a float sum.
    if (spec.quantize_a == 0) tile.block_length = 4 * kFloatBlock;
    tile.steps = 2;
    // The quads of a warp then read neighbouring lines, and so use different banks.
    tile.rows.longest_run = 1;
    tile.columns.longest_run = 2;
    tile.rows.padding = tile.columns.padding = 2;
  }
  tile.unrolled_steps = std::min(tile.steps, machine.unrolled_steps);
  return tile;
}

// Whether the tile fits in shared memory, and every thread has an equal part in packing it.
inline bool is_possible(const GemmTile &tile, const Spec &spec, const Machine &machine) {
  const int totals =
      tile.columns.threads * tile.columns.sums() * tile.rows.threads * tile.rows.sums();
  const int block_sums = tile.blocks > 1 ? totals * tile.blocks : 0;
  // Four packed bytes take the room of one sum.
  const int rows = tile.packs_whole_rows() ? tile.rows.extent() * tile.stored_steps()
                                           : tile.rows.stored() * tile.steps;
  const int packed = (tile.columns.stored() * tile.steps + rows) * tile.blocks *
                     (tile.uses_mma ? kMmaBytes / 4 : 1);
  return (totals + block_sums + packed) * info(spec.acc).bytes() <= machine.shared_bytes &&
         tile.packed(kA) % kThreads == 0 && tile.packed(kB) % kThreads == 0;
}

}  // namespace widen::gpu
