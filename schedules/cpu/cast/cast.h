#pragma once

#include "Halide.h"
#include "generators/formats/conversions.h"
#include "runtime/tables/spec.h"
#include "schedules/cpu/machine.h"

namespace widen {

// for row, on threads if asked
//   for each vector of columns, the last one masked
void schedule_cast(Halide::Func out, const Spec &spec, const Machine &machine, bool threaded);

// These define out(column, row) too, from or to the bytes of a block format.
void schedule_decoding(const Halide::Func &in, const Spec &spec, const Conversions &conversions,
                       Halide::Func out);
void schedule_encoding(const Halide::Func &in, const Spec &spec, const Conversions &conversions,
                       Halide::Func out);

}  // namespace widen
