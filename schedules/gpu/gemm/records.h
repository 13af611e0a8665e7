// The records of a block format's B, packed or as they lie in a file.
#pragma once

#include "generators/formats/blocks.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {

// Whether the words of every record are aligned, as packed ones are.
Halide::Expr records_lie_in_words(Kernel &kernel);

// The record that holds the weight at `k`, or the last one. Past the edge, the last column repeats.
Record record_at(Kernel &kernel, const Halide::Expr &column, const Halide::Expr &k, bool in_words);

// That weight as f32.
Halide::Expr weight_at(Kernel &kernel, const Halide::Expr &column, const Halide::Expr &k);

}  // namespace widen::gpu
