// The records of a block format's B, packed or as they lie in a file.
#pragma once

#include "generators/formats/blocks.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {

// Whether the words of every record are aligned, as packed ones are.
Halide::Expr records_lie_in_words(Kernel &kernel);

// The last two need that, and Machine::has_words.
enum class Reading { kBytes, kWords, kEarlyWords };

// The record that holds the weight at `k`, or the last one. Past the edge, the last column repeats.
Record record_at(Kernel &kernel, const Halide::Expr &column, const Halide::Expr &k,
                 Reading reading);

}  // namespace widen::gpu
