#include <CLI/CLI.hpp>
#include <iostream>

#include "apps/files/array_text.h"
#include "apps/widen/front_end.h"
#include "apps/widen/kernel_calls.h"

namespace widen::cli {
namespace {

struct RunOptions {
  widen_context context{};
  std::string output;
  std::string tuning;
  bool verbose = false;
};

void run_request(Request &request, const RunOptions &options) {
  const bool writes = !options.output.empty();
  if (writes) {
    files::check_destination(options.output);
    files::check_fit(options.output, request.spec.out);
  }
  if (!options.tuning.empty()) use_tuning(options.tuning, options.context.target);
  const harness::Problem &problem = request.load(options.context);
  if (writes) files::check_fit(options.output, request.result.type, request.result.shape);
  const std::string kernel = call(problem, options.context);
  request.warn();
  if (options.verbose) std::cerr << "widen: ran " << kernel << '\n';
  if (writes) {
    files::write_tensor(options.output, request.result);
  } else {
    std::cout << files::array_text(request.result);
  }
}

void fill_run(CLI::App &command, Kind kind, const char *examples) {
  const std::shared_ptr<Request> request = request_for(kind);
  const auto options = std::make_shared<RunOptions>();
  command.footer(files_footer(examples));
  add_file_option(command, "-o,--output", options->output,
                  "Where to write the result (default: print a short form)");
  request->add_options(command);
  add_context_options(command, options->context);
  if (front_end(kind).tune.description != nullptr) add_tuning_option(command, options->tuning);
  command.add_flag("-v,--verbose", options->verbose, "Say which kernel ran, and on which target");
  command.callback([request, options] { run_request(*request, *options); });
}

}  // namespace

void add_run_command(CLI::App &app) {
  CLI::App &run = *app.add_subcommand("run", "Run a kernel on .npy, safetensors or GGUF files");
  run.footer(files_footer(add_operations(run, &FrontEnd::run, fill_run)));
}

}  // namespace widen::cli
