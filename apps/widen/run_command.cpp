#include <CLI/CLI.hpp>
#include <iostream>
#include <memory>

#include "apps/files/array_text.h"
#include "apps/widen/kernel_calls.h"
#include "apps/widen/options.h"
#include "apps/widen/request_options.h"

namespace widen::cli {
namespace {

constexpr const char *kGemmExamples =
    "  widen run gemm a.npy b.npy --a f16 --b f16 -o product.npy\n"
    "  widen run gemm x.npy model.safetensors:fc.weight --trans-b \\\n"
    "      --bias model.safetensors:fc.bias --activation gelu --out bf16 -o y.safetensors:y\n";
constexpr const char *kReduceExamples =
    "  widen run reduce x.npy --op sum --in bf16 --axis -1 --keepdims -o sums.npy\n";
constexpr const char *kCastExamples = "  widen run cast x.npy --out e4m3 -o x.safetensors:x\n";

struct CastRequest {
  CastRequest() { spec.kind = kCast; }

  Spec spec;  // for out
  Input in{"--in", ""};
};

void add_request_options(CLI::App &command, CastRequest &request) {
  add_input(command, "X", request.in, "The tensor to convert");
  add_spec_flags(command, request.spec, {"out"});
  command.get_option("--out")->required();
}

struct Result {
  Array out;
  std::string kernel;
};

Result compute(const GemmRequest &request, const widen_context &context) {
  const LoadedGemm gemm(request, context);
  return {gemm.result(), call(gemm.args())};
}

Result compute(const ReduceRequest &request, const widen_context &context) {
  const LoadedReduce reduce(request, context);
  const Array out = Array::allocate(reduce.spec.out, reduce.out_shape);
  return {out,
          call(widen_reduce_args{sizeof(widen_reduce_args), &context, reduce.in.tensor(),
                                 out.tensor(), reduce.spec.op, reduce.spec.acc, request.axes.data(),
                                 static_cast<int32_t>(request.axes.size())})};
}

Result compute(const CastRequest &request, const widen_context &context) {
  Result result;
  result.out = cast_input(request.in.address, load_input(request.in, context), request.spec.out,
                          context, &result.kernel);
  return result;
}

template <typename Request>
void add_kind(CLI::App &run, const char *name, const char *description, const char *examples) {
  struct State {
    Request request;
    widen_context context{};
    std::string output;
    std::string tuning;
    bool verbose = false;
  };
  const auto state = std::make_shared<State>();
  CLI::App &command = *run.add_subcommand(name, description);
  command.footer(files_footer(examples));
  add_file_option(command, "-o,--output", state->output,
                  "Where to write the result (default: print a short form)");
  add_request_options(command, state->request);
  add_context_options(command, state->context);
  if (!std::is_same_v<Request, CastRequest>) add_tuning_option(command, state->tuning);
  command.add_flag("-v,--verbose", state->verbose, "Say which kernel ran, and on which target");
  command.callback([state] {
    if (!state->output.empty()) files::check_destination(state->output);
    if (!state->tuning.empty()) use_tuning(state->tuning, state->context.target);
    const Result result = compute(state->request, state->context);
    if (state->verbose) std::cerr << "widen: ran " << result.kernel << '\n';
    if (state->output.empty()) {
      std::cout << files::array_text(result.out);
    } else {
      files::write_tensor(state->output, result.out);
    }
  });
}

}  // namespace

void add_run_command(CLI::App &app) {
  CLI::App &run = *app.add_subcommand("run", "Run a kernel on .npy or safetensors files");
  run.require_subcommand(1);
  run.footer(files_footer(std::string(kGemmExamples) + kReduceExamples + kCastExamples));
  add_kind<GemmRequest>(run, "gemm", "Multiply two tensors", kGemmExamples);
  add_kind<ReduceRequest>(run, "reduce", "Reduce a tensor over some axes", kReduceExamples);
  add_kind<CastRequest>(run, "cast", "Convert a tensor to another type", kCastExamples);
}

}  // namespace widen::cli
