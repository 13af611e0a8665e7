// A GEMM as `run` and `check` are asked for it.
#pragma once

#include "apps/verify/gemm_scalars.h"
#include "apps/widen/inputs.h"
#include "runtime/spec.h"

namespace widen::cli {

struct GemmRequest : verify::GemmScalars {
  Spec spec;  // for acc, out, order, batch_reduce and activation
  Input a{"--a", ""}, b{"--b", ""};
  Input c{"--c-type", ""}, bias{"--bias-type", ""};
  Input a_scale{"--a-scale-type", ""}, b_scale{"--b-scale-type", ""};
  bool trans_a = false, trans_b = false;
  std::string a_zero, b_zero;  // a number or an address
};

// A request with its files read. It refers to the request and the context.
class LoadedGemm {
 public:
  LoadedGemm(const GemmRequest &request, const widen_context &context);

  widen_type out_type() const { return out_type_; }
  const files::Shape &out_shape() const { return out_shape_; }
  widen_gemm_args args(const widen_tensor &out) const;

 private:
  const GemmRequest &request_;
  const widen_context &context_;
  Array a_, b_, c_, bias_, a_scale_, b_scale_, a_zero_, b_zero_;
  widen_type out_type_;
  files::Shape out_shape_;
};

}  // namespace widen::cli
