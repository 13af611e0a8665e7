// Working memory for one call.
#pragma once

#include <cstdint>

#include "runtime/tables/pipeline_arguments.h"
#include "runtime/tables/status.h"

namespace widen {

// A request goes to the context's allocator, or else reuses a block from an earlier call, because
// faulting in fresh pages costs more than a small GEMM.
class Scratch {
 public:
  explicit Scratch(const widen_context &context) : context_(context) {}
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch();

  // Call at most once.
  widen_status reserve(int64_t bytes, widen_error *error);
  char *data() { return data_; }

 private:
  const widen_context &context_;
  void *block_ = nullptr;
  char *data_ = nullptr;
};

}  // namespace widen
