#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

#include "apps/harness/rows/problem.h"
#include "generators/ops/spec_parser.h"
#include "runtime/tables/row_spec.h"

namespace widen::cli {
namespace {

class RowRequest : public Request {
 public:
  void add_options(CLI::App &command) override {
    add_input(command, "X", in_, "[..., N], whose rows lie along the last axis");
    add_spec_flags(command, spec, {"op", "out"});
    if (spec.kind != kNorm) return;
    command.get_option("--op")->required();
    add_input(command, "--weight", weight_, "Multiply by a weight per column, [N]");
    add_input(command, "--bias", bias_, "Add a bias per column, [N]");
    add_number(command, "--eps", problem_.eps, "Add X to the mean square (default: 1e-5)");
  }

  Types operand_types() const override { return {in_.type}; }

  const harness::Problem &load(const widen_context &context) override {
    const char *role = spec.kind == kNorm ? "a norm's operand" : "a softmax's input";
    problem_.in = harness::Tensor(load_floats(in_, role, context));
    problem_.weight = harness::Tensor(load_floats(weight_, role, context, {problem_.in.type()}));
    problem_.bias = harness::Tensor(load_floats(bias_, role, context, {problem_.in.type()}));
    spec.in = problem_.in.type();
    problem_.op = spec.norm;
    result = Array::allocate(completed(spec).out, problem_.in.shape());
    problem_.out = harness::Tensor(result);
    return problem_;
  }

  std::unique_ptr<exact::Oracle> oracle() const override {
    harness::call_or_throw(&harness::Problem::run_reference, problem_);
    return exact::row_oracle(problem_);
  }

 private:
  Input in_{"--in", ""}, weight_{"--weight-type", ""}, bias_{"--bias-type", ""};
  harness::RowProblem problem_;
};

std::vector<std::string> row_steps(const Spec &spec) {
  if (spec.kind == kSoftmax) return {"e = exp(x - max(x)), within 2 ulp", "out = e * (1 / sum(e))"};
  std::vector<std::string> steps;
  if (spec.norm == WIDEN_NORM_LAYER) steps.emplace_back("x = x - sum(x) / n");
  steps.emplace_back("r = 1 / sqrt(sumsq(x) / n + eps)");
  steps.push_back(std::string("out = x * r") + (spec.weight != 0 ? " * weight" : "") +
                  (spec.bias != 0 ? " + bias, unfused" : ""));
  steps.emplace_back("a row that is huge, tiny or nearly constant is first scaled and shifted");
  return steps;
}

std::string rows_arithmetic(const Spec &spec) {
  std::vector<std::string> steps = row_steps(spec);
  steps.emplace_back("a row is summed in the order of `reduce`");
  if (spec.out != WIDEN_F32) steps.push_back(narrowing(spec.out));
  return labelled("Accumulator", {"f32, as is every step"}) + labelled("Order", steps);
}

}  // namespace

const FrontEnd kSoftmaxFrontEnd = {
    {"Take the softmax of each row", "  widen run softmax x.npy -o shares.npy\n"},
    {"Judge a softmax's result", "  widen check softmax x.npy --got theirs.npy\n"},
    {},
    new_request<RowRequest>,
    rows_arithmetic};

const FrontEnd kNormFrontEnd = {
    {"Normalize each row",
     "  widen run norm x.npy --op rms --weight model.gguf:output_norm.weight -o y.npy\n"},
    {"Judge a norm's result", "  widen check norm x.npy --op layer --got theirs.npy\n"},
    {},
    new_request<RowRequest>,
    rows_arithmetic};

}  // namespace widen::cli
