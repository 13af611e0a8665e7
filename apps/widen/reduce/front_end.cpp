#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

#include "apps/harness/reduce/problem.h"
#include "generators/ops/spec_parser.h"

namespace widen::cli {
namespace {

class ReduceRequest : public Request {
 public:
  void add_options(CLI::App &command) override {
    add_input(command, "X", in_, "The tensor to reduce");
    add_spec_flags(command, spec, {"op", "acc", "out"});
    command.get_option("--op")->required();
    const auto set_axes = [this](const std::vector<std::string> &axes) {
      for (const std::string &axis : axes) {
        problem_.axes.push_back(static_cast<int32_t>(
            parse_integer("--axis", axis, -WIDEN_MAX_RANK, WIDEN_MAX_RANK - 1)));
      }
    };
    command
        .add_option_function<std::vector<std::string>>(
            "--axis", set_axes, "An axis to reduce; -1 is the last; may be repeated (default: all)")
        ->allow_extra_args(false)
        ->delimiter(',')
        ->type_name("N");
    command.add_flag("--keepdims", keepdims_, "Keep each reduced axis, with extent 1");
  }

  Types operand_types() const override { return {in_.type}; }

  const harness::Problem &load(const widen_context &context) override {
    const Array values = load_input(in_, context);
    require_type(in_, values, "reduced", [](const TypeInfo &t) { return !t.is_block(); });
    problem_.in = harness::Tensor(values);
    spec.in = problem_.in.type();
    const bool picks_a_boolean = values.is_boolean && selects(spec.op) && !finds_index(spec.op) &&
                                 in_.type == WIDEN_NO_TYPE && spec.out == WIDEN_NO_TYPE;
    spec = completed(spec);
    problem_.op = spec.op;
    problem_.accumulator = spec.acc;
    result = Array::allocate(spec.out, problem_.out_shape(keepdims_));
    result.is_boolean = picks_a_boolean;
    problem_.out = harness::Tensor(result);
    return problem_;
  }

  std::unique_ptr<exact::Oracle> oracle() const override { return exact::reduce_oracle(problem_); }

 private:
  Input in_{"--in", ""};
  bool keepdims_ = false;
  harness::ReduceProblem problem_;
};

std::string explain_selection(const Spec &spec) {
  return labelled("Accumulator", {"none: an element is picked"}) +
         labelled("Order",
                  {finds_index(spec.op) ? "the first NaN, else the first extreme; -0 equals +0"
                                        : "NaN wins, and -0 is below +0"}) +
         labelled(
             "Error bound",
             {finds_index(spec.op) || holds(spec.out, spec.in) ? "exact" : narrowing(spec.out)});
}

std::string explain_reduction(const Spec &spec) {
  const bool product = spec.op == WIDEN_REDUCE_PROD;
  std::vector<std::string> steps = {"cast each element to " + type_name(spec.acc)};
  if (is_integer(spec.acc)) {
    steps.emplace_back("the sum is exact, so its order does not matter");
  } else if (spec.op == WIDEN_REDUCE_CUMSUM) {
    steps.emplace_back(
        "sum each part of 16, 256, 4096, ... on its own, then add the result before it");
  } else {
    steps.emplace_back(
        "in each block of 256, from index 0: 16 interleaved lanes, each in ascending order");
    steps.emplace_back("combine each 16 neighbours from left to right, until one is left");
  }
  if (spec.op == WIDEN_REDUCE_MEAN) steps.emplace_back("divide in f64 by the count");
  if (spec.out != spec.acc || spec.op == WIDEN_REDUCE_MEAN) steps.push_back(narrowing(spec.out));
  if (wraps_in_i64(spec))
    return labelled("Order", steps) +
           labelled("Largest line", {"any; a result past i64 is refused"});
  if (is_integer(spec.acc)) {
    return labelled("Order", steps) +
           labelled("Largest line",
                    {std::to_string(longest_line(spec)) + " elements; a longer one is refused"});
  }
  return labelled("Order", steps) +
         labelled("Error bound",
                  {std::string("r u / (1 - r u) x ") +
                       (product ? "the product" : "the sum of the terms' magnitudes") +
                       ", apart from underflow",
                   (product ? "r = n - 1, and " : "r = 15 ceil(log16 n) + 1, and ") +
                       roundoff_text(spec.acc)});
}

std::string reduce_arithmetic(const Spec &spec) {
  if (selects(spec.op)) return explain_selection(spec);
  const std::string op = reduce_op_name(spec.op).c_str();
  return explain_accumulator(spec, "the default for " + op + " of " + type_name(spec.in)) +
         explain_reduction(spec);
}

}  // namespace

const FrontEnd kReduceFrontEnd = {
    {"Reduce a tensor over some axes",
     "  widen run reduce x.npy --op sum --in bf16 --axis -1 --keepdims -o sums.npy\n"},
    {"Judge a reduction's result",
     "  widen check reduce x.npy --op sum --in bf16 --axis 1 --out bf16 --got theirs.npy\n"},
    {"Tune a reduction",
     "  widen tune reduce --op sum --in f32 --length 300 --inner 5000 --budget 20s -o "
     "tuning.json\n"},
    new_request<ReduceRequest>,
    reduce_arithmetic};

}  // namespace widen::cli
