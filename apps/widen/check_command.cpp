#include <CLI/CLI.hpp>
#include <iostream>
#include <memory>

#include "apps/check/gemm_problem.h"
#include "apps/check/reduce_problem.h"
#include "apps/check/verdict.h"
#include "apps/widen/options.h"
#include "apps/widen/request_options.h"

namespace widen::cli {
namespace {

constexpr const char *kCheckGemmExample = "  widen check gemm a.npy b.npy --got theirs.npy\n";
constexpr const char *kCheckReduceExample =
    "  widen check reduce x.npy --op sum --in bf16 --axis 1 --out bf16 --got theirs.npy\n";

struct Options {
  Input got{"--out", ""};
  widen_context context{};
  bool verbose = false;
};

Array read_result(const Input &got, const GemmRequest &request) {
  return read_input(got, {request.a.type, request.b.type});
}

Array read_result(const Input &got, const ReduceRequest &request) {
  return read_input(got, {request.in.type});
}

void require_shape(const Options &options, const Array &got, const files::Shape &shape) {
  if (got.shape == shape) return;
  throw std::invalid_argument(options.got.address + " has shape " + files::list_text(got.shape) +
                              ", but the result is " + files::list_text(shape) +
                              "; check the file and the flags");
}

void report(const check::Problem &problem, const Array &got, widen_type out,
            const Options &options) {
  const check::Verdict verdict = check::judge(problem, got, options.context);
  std::cout << check::verdict_text(verdict, got, out, options.verbose ? verdict.worst.size() : 1);
  if (verdict.outside > 0) throw CLI::RuntimeError(1);
}

void judge(const GemmRequest &request, const Array &got, const Options &options) {
  const LoadedGemm gemm(request, options.context);
  const Array out = gemm.result();
  require_shape(options, got, out.shape);
  report(*check::gemm_problem(gemm.args()), got, out.type, options);
}

void judge(const ReduceRequest &request, const Array &got, const Options &options) {
  const LoadedReduce reduce(request, options.context);
  require_shape(options, got, reduce.out_shape);
  report(*check::reduce_problem(reduce.spec, reduce.in, reduce.axes), got, reduce.spec.out,
         options);
}

template <typename Request>
void add_check_kind(CLI::App &check, const char *name, const char *description,
                    const char *example) {
  const auto request = std::make_shared<Request>();
  const auto options = std::make_shared<Options>();
  CLI::App &command = *check.add_subcommand(name, description);
  command.footer(files_footer(example));
  add_file_option(command, "--got", options->got.address, "The result to judge");
  add_request_options(command, *request);
  command.get_option("--got")->required();
  command.get_option("--out")->description("Type of the output (default: that of --got)");
  add_context_options(command, options->context);
  command.add_flag("-v,--verbose", options->verbose, "List more than the one worst element");
  command.callback([request, options] {
    // The values are judged as they are: converting them could make wrong ones right.
    options->got.type = request->spec.out;
    const Array got = read_result(options->got, *request);
    if (request->spec.out == WIDEN_NO_TYPE) request->spec.out = got.type;
    judge(*request, got, *options);
  });
}

}  // namespace

void add_check_command(CLI::App &app) {
  CLI::App &check =
      *app.add_subcommand("check", "Judge another program's result against exact arithmetic");
  check.require_subcommand(1);
  check.footer(std::string("Exits with 1 if an element is outside its bound.\n\nExamples:\n") +
               kCheckGemmExample + kCheckReduceExample);
  add_check_kind<GemmRequest>(check, "gemm", "Judge a GEMM's result", kCheckGemmExample);
  add_check_kind<ReduceRequest>(check, "reduce", "Judge a reduction's result", kCheckReduceExample);
}

}  // namespace widen::cli
