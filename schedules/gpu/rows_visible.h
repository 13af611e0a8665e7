// Which positions of a row count, in a temporary that runtime/tables/gpu_program.h describes.
#pragma once

#include "generators/algorithms/rows/algorithm.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {

// A kernel that fills it, with a block for each row. `is_hidden` may be asked of any position.
void define_visible(Kernel &kernel, int tensor, const Halide::Expr &length,
                    const std::function<Halide::Expr(const Halide::Expr &position)> &is_hidden);

// A row as a later kernel reads it.
struct VisibleRow : Visible {
  // If the call may lack the tensor, the first `count_if_absent` positions then count.
  VisibleRow(Kernel &kernel, int tensor, const Halide::Expr &row,
             const Halide::Expr &count_if_absent = {});

  Halide::Expr is_prefix;  // they are a run from 0
};

}  // namespace widen::gpu
