// Builds the argv of one pipeline call.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "runtime/core/execution.h"
#include "runtime/core/selection.h"
#include "runtime/tables/gemm_variants.h"
#include "runtime/tables/pipeline_arguments.h"

namespace widen {

// Whether a pipeline can take this stride.
constexpr bool fits_stride(int64_t stride) {
  return stride >= -INT32_MAX && stride <= INT32_MAX;
}

struct Axis {
  int64_t extent, stride;
};

// Add the arguments in the order in which the generator declares them, or say where each goes.
// The scratch comes first, and is added for you. Pipelines check nothing.
class PipelineCall {
  static constexpr int kMaxArguments = 24;

 public:
  explicit PipelineCall(Workspace workspace)
      : scratch_{workspace.data, workspace.bytes, 0, {kNoExponent, kNoExponent}} {
    scalar(static_cast<void *>(&scratch_));
  }
  PipelineCall(const PipelineCall &) = delete;
  PipelineCall &operator=(const PipelineCall &) = delete;

  // The next argument is the place-th after the scratch.
  PipelineCall &at(int place) {
    count_ = 1 + place;
    return *this;
  }

  template <typename Value>
  void scalar(Value value) {
    static_assert(sizeof(Value) <= sizeof(uint64_t));
    memcpy(&scalars_[count_], &value, sizeof(Value));
    argv_[count_] = &scalars_[count_];
    ++count_;
  }

  // Axes run from the innermost out, as in Halide. Inlined, every index here is a constant.
  __attribute__((always_inline)) void buffer(const void *data, std::initializer_list<Axis> axes) {
    Buffer &added = buffers_[buffer_count_++];
    // Without its checks, a pipeline reads no other field.
    added.host = reinterpret_cast<uintptr_t>(data);
    added.dim = &dimensions_[dimension_count_];
    argv_[count_++] = &added;
#pragma GCC unroll 3
    for (const Axis &each : axes) axis(each);
  }

  // Adds an outer axis to the buffer just added.
  __attribute__((always_inline)) void axis(Axis added) {
    dimensions_[dimension_count_++] = {0, static_cast<int32_t>(added.extent),
                                       static_cast<int32_t>(added.stride), 0};
  }

  // For a series of calls that differ only in their buffers' addresses, and by even steps.
  using Steps = uintptr_t[kMaxArguments];
  void measure_steps_to(const PipelineCall &next, Steps &steps) const {
    for (int at = 0; at < buffer_count_; ++at)
      steps[at] = next.buffers_[at].host - buffers_[at].host;
  }
  void take(const Steps &steps) {
    for (int at = 0; at < buffer_count_; ++at) buffers_[at].host += steps[at];
  }

  void know_least_exponent_of_b(int32_t exponent) {
    scratch_.least_exponent[1] = exponent;
  }
  bool may_have_flushed() const {
    return !bf16_dot_is_exact(scratch_.least_exponent[0], scratch_.least_exponent[1]);
  }

  // Returns false if the workspace was too small.
  bool run(Pipeline pipeline) {
    return pipeline(argv_) == 0 && scratch_.short_of_room == 0;
  }

 private:
  PipelineScratch scratch_;
  int count_ = 0;
  int buffer_count_ = 0;
  int dimension_count_ = 0;
  void *argv_[kMaxArguments];
  uint64_t scalars_[kMaxArguments];
  Buffer buffers_[kMaxArguments];
  Dimension dimensions_[2 * kMaxArguments];
};

}  // namespace widen
