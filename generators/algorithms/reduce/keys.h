// min, max, argmin and argmax all seek the greatest of an integer key. Halide's own float
// comparisons assume that there is no NaN, and cannot tell -0 from +0.
#pragma once

#include "Halide.h"
#include "runtime/tables/spec.h"

namespace widen {

// The key of a stored element, as wide as the element. Every NaN is above every number.
// For min and max no two values share a key. For argmin and argmax, all NaNs do, and both zeros.
Halide::Expr selection_key(const Spec &spec, const Halide::Expr &stored);
Halide::Type key_type(const Spec &spec);

// For min and max: the stored element that has this key.
Halide::Expr element_with_key(const Spec &spec, const Halide::Expr &key);

}  // namespace widen
