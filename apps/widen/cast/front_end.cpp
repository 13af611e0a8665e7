#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

#include "apps/harness/cast/problem.h"
#include "runtime/tables/block_formats.h"

namespace widen::cli {
namespace {

class CastRequest : public Request {
 public:
  void add_options(CLI::App &command) override {
    add_input(command, "X", in_, "The tensor to convert");
    add_spec_flags(command, spec, {"out"});
    command.get_option("--out")->required();
  }

  const harness::Problem &load(const widen_context &context) override {
    values_ = load_input(in_, context);
    result = Array::allocate(spec.out, values_.shape);
    problem_.in = harness::Tensor(values_);
    problem_.out = harness::Tensor(result);
    return problem_;
  }

  void warn() const override { warn_of_range(in_, values_, spec.out); }

 private:
  Input in_{"--in", ""};
  Array values_;
  harness::CastProblem problem_;
};

std::vector<std::string> conversion(const Spec &spec) {
  if (is_block(spec.out)) {
    return {"cast to f32, and round each group of 32 to codes and an f16 scale, as GGUF's " +
            type_name(spec.out) + " defines"};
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
    {"Convert a tensor to another type", "  widen run cast x.npy --out e4m3 -o x.safetensors:x\n"},
    {},
    {},
    new_request<CastRequest>,
    cast_arithmetic};

}  // namespace widen::cli
