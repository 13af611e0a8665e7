#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

#include "apps/harness/cast/problem.h"
#include "apps/widen/explanation.h"
#include "apps/widen/file_options.h"

namespace widen::cli {
namespace {

class CastRequest : public Request {
 public:
  CastRequest() { spec.kind = kCast; }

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

struct CastFrontEnd : FrontEnd {
  CastFrontEnd() {
    run = {"Convert a tensor to another type",
           "  widen run cast x.npy --out e4m3 -o x.safetensors:x\n"};
  }

  std::unique_ptr<Request> request() const override { return std::make_unique<CastRequest>(); }

  std::string explain_arithmetic(const Spec &spec) const override {
    return labelled("Accumulator", {"none"}) +
           labelled("Conversion", {holds(spec.out, spec.in) ? "exact" : narrowing(spec.out)});
  }
};

}  // namespace

const FrontEnd &cast_front_end() {
  static const CastFrontEnd kFrontEnd;
  return kFrontEnd;
}

}  // namespace widen::cli
