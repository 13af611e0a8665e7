// The arguments of a GEMM pipeline, given by name.
#pragma once

#include "runtime/core/pipeline_call.h"

namespace widen {

struct GemmMatrix {
  const void *data;
  Axis rows, columns;
};

// All is inline, so that with a constant spec every place is a constant.
class GemmArguments : public PipelineCall {
 public:
  GemmArguments(const GemmSignature &signature, Workspace workspace)
      : PipelineCall(workspace), signature_(signature) {}

  bool has(GemmArgument argument) const { return signature_.has(argument); }
  __attribute__((always_inline)) PipelineCall &operator[](GemmArgument argument) {
    return at(signature_.place(argument));
  }

  __attribute__((always_inline)) void matrix(GemmArgument argument, const GemmMatrix &given) {
    (*this)[argument].buffer(given.data, {given.columns, given.rows});
  }

  // Its rows pass for panels of `width` columns too. Axes of batches may follow.
  __attribute__((always_inline)) void unpacked_b(const GemmMatrix &b, int64_t width) {
    const int64_t n = b.columns.extent;
    (*this)[GemmArgument::kBIsPacked].scalar(false);
    (*this)[GemmArgument::kColumnSums].buffer(nullptr, {{n, 1}});
    (*this)[GemmArgument::kPanels].buffer(b.data, {{width, 1}, b.rows, {n, width}});
    matrix(GemmArgument::kB, b);
  }

 private:
  const GemmSignature signature_;
};

}  // namespace widen
