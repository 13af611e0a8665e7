// What exact arithmetic says of a softmax, whatever order a program adds in.
#pragma once

#include <vector>

#include "apps/harness/exact/bounds.h"

namespace widen::exact {

// Of scores that are each within `spread` of these, in f32, with an exp that is within 4 ulp.
std::vector<Estimate> estimate_softmax(const std::vector<Real> &scores, Real spread);

}  // namespace widen::exact
