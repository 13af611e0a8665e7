#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

#include "apps/harness/cast/problem.h"
#include "generators/ops/spec_parser.h"
#include "runtime/tables/cast_spec.h"

namespace widen::cli {
namespace {

class CastRequest : public Request {
 public:
  void add_options(CLI::App &command) override {
    add_input(command, "X", in_, "The tensor to convert");
    add_spec_flags(command, spec, {"out"});
    add_activation_option(command, spec, WIDEN_ACTIVATION_EXP);
    add_input(command, "--gate", gate_, "Then multiply by this, broadcast to X");
  }

  const harness::Problem &load(const widen_context &context) override {
    if (spec.out == 0 && !has_steps()) throw std::invalid_argument("--out is required");
    values_ = load_input(in_, context);
    const Array gate = load_input(gate_, context, {values_.type});
    if (has_steps()) require_type(in_, values_, "an activation's input", is_held_by_f32);
    if (!gate_.address.empty()) require_type(gate_, gate, "a gate", is_held_by_f32);
    spec.in = values_.type;
    spec.gate = gate.type;
    result = Array::allocate(completed(spec).out, values_.shape);
    problem_.activation = spec.activation;
    problem_.gate = harness::Tensor(gate);
    problem_.in = harness::Tensor(values_);
    problem_.out = harness::Tensor(result);
    return problem_;
  }

  void warn() const override {
    if (!has_steps()) warn_of_range(in_, values_, spec.out);
  }

 private:
  bool has_steps() const { return spec.activation != 0 || !gate_.address.empty(); }

  Input in_{"--in", ""}, gate_{"--gate-type", ""};
  Array values_;
  harness::CastProblem problem_;
};

std::vector<std::string> conversion(const Spec &spec) {
  if (is_block(spec.out)) {
    return {"cast to f32, and round each group of 32 to codes and an f16 scale, as GGUF's " +
            type_name(spec.out) + " defines"};
  }
  if (spec.activation != 0 || spec.gate != 0) {
    std::vector<std::string> steps = {std::string("in f32, ") + activation_text(spec.activation)};
    if (spec.gate != 0) steps.emplace_back("multiply by the gate");
    if (!holds(spec.out, WIDEN_F32)) steps.push_back(narrowing(spec.out));
    return steps;
  }
  const bool exact = holds(spec.out, spec.in);
  if (!is_block(spec.in)) return {exact ? "exact" : narrowing(spec.out)};
  std::vector<std::string> steps = {block_format(spec.in).has_offset()
                                        ? "scale x code + offset, rounded once to f32"
                                        : "scale x code, in f32"};
  if (!exact) steps.push_back(narrowing(spec.out));
  return steps;
}

std::string cast_arithmetic(const Spec &spec) {
  return labelled("Accumulator", {"none"}) + labelled("Conversion", conversion(spec));
}

}  // namespace

const FrontEnd kCastFrontEnd = {
    {"Convert a tensor to another type, or apply an activation",
     "  widen run cast x.npy --out e4m3 -o x.safetensors:x\n"
     "  widen run cast x.npy --activation silu --gate up.npy -o y.npy\n"},
    {},
    {},
    new_request<CastRequest>,
    cast_arithmetic};

}  // namespace widen::cli
