// A product whose operands and result are tensors of a Kernel. Each block takes one tile.
#pragma once

#include "generators/formats/blocks.h"
#include "schedules/gpu/gemm/sums.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {

// A line is a row of A, or a column of B.
struct Matrix {
  int tensor;
  widen_type type;
  // Of a line's first element.
  std::function<Halide::Expr(const Halide::Expr &line, const Halide::Expr &batch)> offset;
  Halide::Expr k_stride;
};

// The line at a place in this block's tile.
Halide::Expr line_at(Kernel &kernel, const GemmTile &tile, GemmTensor operand,
                     const Halide::Expr &place);
Halide::Expr has_line(Kernel &kernel, GemmTensor operand, const Halide::Expr &line);

// With one batch, and no zero points.
TileOperands operands_of(Kernel &kernel, const GemmTile &tile, const Halide::Expr &depth,
                         const Matrix &a, const Matrix &b);

// For a block format's B, packed or as it lies in a file: whether the words of every record are
// aligned, as packed ones are.
Halide::Expr records_lie_in_words(Kernel &kernel);

// The last two need that, and Machine::has_words.
enum class Reading { kBytes, kWords, kEarlyWords };

// The record that holds the weight at `k`, or the last one. Past the edge, the last column repeats.
Record record_at(Kernel &kernel, const Halide::Expr &column, const Halide::Expr &k,
                 Reading reading);

// Defines the kernel's work. `store` takes a sum, its column and row, and whether those exist.
template <typename Sums, typename Store>
void store_each(Kernel &kernel, const GemmTile &tile, const Sums &sums, const Store &store) {
  const int outputs = tile.columns.extent() * tile.rows.extent();
  const Halide::Expr output = kernel.item * kThreads + kernel.thread;
  const Halide::Expr column = output % tile.columns.extent();
  const Halide::Expr row = output / tile.columns.extent() % tile.rows.extent();
  const Halide::Expr n = line_at(kernel, tile, kB, column);
  const Halide::Expr m = line_at(kernel, tile, kA, row);
  kernel.define_work(store(sums(column, row), n, m,
                           output < outputs && has_line(kernel, kB, n) && has_line(kernel, kA, m)),
                     (outputs + kThreads - 1) / kThreads);
}

}  // namespace widen::gpu
