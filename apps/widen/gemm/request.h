// A GEMM as `run` and `check` are asked for it.
#pragma once

#include "apps/harness/exact/oracle.h"
#include "apps/harness/gemm/problem.h"
#include "apps/widen/front_end.h"

namespace widen::cli {

class GemmRequest : public Request {
 public:
  void add_options(CLI::App &command) override;
  Types operand_types() const override { return {a_.type, b_.type}; }
  // The result has no axis for a vector's missing one, as in NumPy.
  const harness::Problem &load(const widen_context &context) override;
  void warn() const override;
  std::unique_ptr<exact::Oracle> oracle() const override {
    return exact::gemm_oracle(problem_.args({}));
  }

 private:
  Input a_{"--a", ""}, b_{"--b", ""};
  Input c_{"--c-type", ""}, gate_{"--gate-type", ""}, bias_{"--bias-type", ""};
  Input a_scale_{"--a-scale-type", ""}, b_scale_{"--b-scale-type", ""};
  bool trans_a_ = false, trans_b_ = false;
  std::string a_zero_, b_zero_;   // a number or an address
  harness::GemmProblem problem_;  // the flags set its scalars
};

}  // namespace widen::cli
