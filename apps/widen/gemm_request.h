// A GEMM as `run` and `check` are asked for it.
#pragma once

#include "apps/verify/gemm_scalars.h"
#include "apps/widen/inputs.h"
#include "runtime/tables/spec.h"

namespace widen::cli {

struct GemmRequest : verify::GemmScalars {
  Spec spec;  // for acc, out, order, batch_reduce and activation
  Input a{"--a", ""}, b{"--b", ""};
  Input c{"--c-type", ""}, bias{"--bias-type", ""};
  Input a_scale{"--a-scale-type", ""}, b_scale{"--b-scale-type", ""};
  bool trans_a = false, trans_b = false;
  std::string a_zero, b_zero;  // a number or an address
};

// A request with its files read, and room for its result. It refers to the request and the context.
class LoadedGemm {
 public:
  LoadedGemm(const GemmRequest &request, const widen_context &context);

  // Has no axis for a vector's missing one, as in NumPy.
  Array result() const;
  widen_gemm_args args() const;

 private:
  Array with_vector_axes(Array like_result) const;

  const GemmRequest &request_;
  const widen_context &context_;
  Array a_, b_, c_, bias_, a_scale_, b_scale_, a_zero_, b_zero_, out_;
  const bool a_is_vector_, b_is_vector_;
};

}  // namespace widen::cli
