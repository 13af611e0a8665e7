// One element of a cast: narrow(gate * activation(in)).
#pragma once

#include "generators/formats/conversions.h"
#include "runtime/tables/spec.h"

namespace widen {

// `in`, `gate` and the result are stored elements. The last two arguments are read only if the spec
// has a gate. It needs Target::StrictFloat.
Halide::Expr cast_element(const Spec &spec, widen_activation activation,
                          const Conversions &conversions, const Halide::Expr &in,
                          const Halide::Expr &has_gate, const Halide::Expr &gate);

}  // namespace widen
