#include <CLI/CLI.hpp>
#include <iostream>

#include "apps/harness/exact/verdict.h"
#include "apps/widen/front_end.h"

namespace widen::cli {
namespace {

struct CheckOptions {
  Input got{"--out", ""};
  widen_context context{};
  bool verbose = false;
};

void check_request(Request &request, CheckOptions &options) {
  // The values are judged as they are: converting them could make wrong ones right.
  options.got.type = request.spec.out;
  const Array got = read_input(options.got, request.operand_types());
  refuse_blocks(options.got.address, got, "a result");
  if (request.spec.out == WIDEN_NO_TYPE) request.spec.out = got.type;
  request.load(options.context);
  const Array &out = request.result;
  if (got.shape != out.shape) {
    throw std::invalid_argument(options.got.address + " has shape " + files::list_text(got.shape) +
                                ", but the result is " + files::list_text(out.shape) +
                                "; check the file and the flags");
  }
  const exact::Verdict verdict = exact::judge(*request.oracle(), got, options.context);
  std::cout << exact::verdict_text(verdict, got, out.type,
                                   options.verbose ? verdict.worst.size() : 1);
  if (verdict.outside > 0 || verdict.doubtful > 0) throw CLI::RuntimeError(1);
}

void fill_check(CLI::App &command, Kind kind, const char *examples) {
  const std::shared_ptr<Request> request = request_for(kind);
  const auto options = std::make_shared<CheckOptions>();
  command.footer(files_footer(examples));
  add_file_option(command, "--got", options->got.address, "The result to judge");
  request->add_options(command);
  command.get_option("--got")->required();
  command.get_option("--out")->description("Type of the output (default: that of --got)");
  add_context_options(command, options->context);
  command.add_flag("-v,--verbose", options->verbose, "List more than the one worst element");
  command.callback([request, options] { check_request(*request, *options); });
}

}  // namespace

void add_check_command(CLI::App &app) {
  CLI::App &check =
      *app.add_subcommand("check", "Judge another program's result against exact arithmetic");
  check.footer("Exits with 1 unless it prints PASS.\n\nExamples:\n" +
               add_operations(check, &FrontEnd::check, fill_check));
}

}  // namespace widen::cli
