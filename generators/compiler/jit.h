// Kernels compiled on the spot. They are the objects that `widen gen` would write, and each
// pipeline is compiled when a call first needs it. Safe from many threads; never unloaded.
#pragma once

#include <vector>

#include "generators/compiler/tuned_spec.h"
#include "runtime/tables/kernel.h"

namespace widen {

// `known`, and a fresh kernel for any call that it does not cover.
Library with_jit(Library known = {nullptr, 0});

// Exactly the kernel that `widen gen` makes for `spec`, at every instruction set of this CPU's
// family and for each GPU target.
Library jit_library(const Spec &spec);
// The same, with the kernels that tuning puts in its place.
Library jit_tuned_library(const Spec &spec, const std::vector<TunedSpec> &tuned);

// The kernel of `spec` with the schedule of `target`, compiled for x86-avx2, which is the target
// that calls must name. Dot instructions are modelled. This tests an instruction set that the host
// lacks.
Library jit_library_modelling(const Spec &spec, widen_target target);

TunedKernel jit_tuned_kernel(const TunedSpec &tuned);

}  // namespace widen
