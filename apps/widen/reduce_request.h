// A reduction as `run` and `check` are asked for it.
#pragma once

#include "apps/widen/inputs.h"
#include "runtime/tables/reduce_spec.h"

namespace widen::cli {

struct ReduceRequest {
  ReduceRequest() { spec.kind = kReduce; }

  Spec spec;  // for op, acc and out
  Input in{"--in", ""};
  std::vector<int32_t> axes;
  bool keepdims = false;
};

// A request with its file read.
struct LoadedReduce {
  LoadedReduce(const ReduceRequest &request, const widen_context &context);

  Array in;
  Spec spec;  // completed
  AxisSet axes = 0;
  files::Shape out_shape;
};

}  // namespace widen::cli
