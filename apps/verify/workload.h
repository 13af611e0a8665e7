// A call of a given size on ordinary values, for timing.
#pragma once

#include <functional>
#include <string>

#include "apps/verify/gemm_problem.h"

namespace widen::verify {

// Absent if the type is.
Tensor ordinary(widen_type type, const Shape &shape);
// Takes every step of `spec`, with its m, n, k and layouts. One product has no batch axis.
GemmProblem ordinary_gemm(const Spec &spec, int64_t batches);

struct Workload {
  std::string shape;
  double amount;  // of one call
  const char *unit;
  // The library and the context given to the maker must outlive this.
  std::function<widen_status(widen_error *)> run;
  // On a GPU, where tensors stay on the device: returns when the calls so far are done.
  std::function<void()> wait = nullptr;
  std::function<bool()> cublas = nullptr;  // the same product without its epilogue, if there is one
};

// Takes every step of `spec`, with its m, n, k and layouts. Packing is done beforehand.
Workload gemm_workload(const Spec &spec, int64_t batches, const Library &library,
                       const widen_context &context);
// A cast, or a reduction over `axes`.
Workload array_workload(const Spec &spec, const Shape &shape, const std::vector<int32_t> &axes,
                        const Library &library, const widen_context &context);

struct Timing {
  double seconds;  // the median
  double spread;   // the interquartile range, as a part of the median
};

// After one call to warm up, takes at least three samples. Throws if the call is refused.
Timing time_workload(const Workload &workload, double budget_seconds);

// The workload's speed over cuBLAS's, timed in turns, as ", 0.71 of cuBLAS"; or else nothing.
std::string ratio_to_cublas(const Workload &workload);

}  // namespace widen::verify
