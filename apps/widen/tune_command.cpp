#include <CLI/CLI.hpp>
#include <iostream>

#include "apps/files/file_io.h"
#include "apps/tune/space.h"
#include "apps/tune/tuner.h"
#include "apps/tune/tuning_file.h"
#include "apps/widen/front_end.h"
#include "apps/widen/options.h"
#include "apps/widen/tune_options.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/execution.h"
#include "runtime/core/view.h"

namespace widen::cli {
namespace {

constexpr const char *kMergeExample = "  widen tune merge shard-*.json -o tuning.json\n";

struct TuneRequest {
  tune::Job flags{};
  tune::Run run;
  widen_context context{};
  std::string shapes, start;
  std::string budget = "20s";
  std::string shard = "1/1";
};

std::vector<std::string> expand_autoschedulers(const std::vector<std::string> &given) {
  std::vector<std::string> all(std::begin(kAutoschedulers), std::end(kAutoschedulers));
  all.emplace_back(tune::kGpuAutoscheduler);
  for (const std::string &name : given) {
    if (name == "all") return all;
    if (std::count(all.begin(), all.end(), name) != 0) continue;
    throw std::invalid_argument("--autoscheduler is '" + name + "'; use " + tune::joined(all) +
                                " or all");
  }
  return given;
}

void run_tuner(const TuneRequest &request) {
  tune::Run run = request.run;
  run.budget = parse_budget(request.budget);
  run.shard = parse_shard(request.shard);
  run.start = tune::parse_candidate(request.start);
  run.autoschedulers = expand_autoschedulers(run.autoschedulers);

  Execution execution;
  harness::call_or_throw(&Execution::prepare, execution, &request.context);
  tune::Job flags = request.flags;
  flags.threads = execution.threads();
  flags.target = request.context.target != WIDEN_TARGET_HOST ? request.context.target
                                                             : best_available_target();
  if (request.shapes.empty()) {
    run.jobs = {tune::make_job(completed(flags.spec), flags.shape, flags.target, flags.threads)};
  } else {
    run.jobs = parse_shape_list(files::read_text(request.shapes), request.shapes, flags);
  }
  if (const int signal = tune::tune(run)) {
    std::cerr << "widen: stopped; " << run.path
              << " has every finished trial, and the same command resumes\n";
    throw CLI::RuntimeError(128 + signal);
  }
  std::cout << "wrote " << run.path << '\n';
}

void add_output_option(CLI::App &command, std::string &path) {
  add_text(command, "-o,--output", "FILE", "The tuning file; what it holds already is kept", path)
      ->check([](const std::string &name) { return name.empty() ? "the name is empty" : ""; })
      ->required();
}

void fill_tune(CLI::App &command, Kind kind, const char *example) {
  const auto request = std::make_shared<TuneRequest>();
  command.footer(std::string("Example:\n") + example);
  request->flags.spec.kind = kind;
  add_spec_flags(command, request->flags.spec);
  int64_t *length = request->flags.shape.extents;
  for (const tune::Extent &extent : tune::space_of(kind).extents) {
    if (extent.key == nullptr)
      add_integer(command, std::string("--") + extent.name, extent.help, *length, 1, kMaxExtent);
    ++length;
  }
  command
      .add_option("--autoscheduler", request->run.autoschedulers,
                  "Also try Adams2019, Li2018, Mullapudi2016, Anderson2021, or all")
      ->delimiter(',')
      ->type_name("LIST");
  add_text(command, "--shapes", "FILE.csv", "Tune each line; the first names the columns",
           request->shapes);
  add_text(command, "--budget", "TIME", "For the whole run, compiling included (default: 20s)",
           request->budget);
  add_text(command, "--shard", "I/N", "Do only the I-th of N parts of the work", request->shard);
  add_text(command, "--start", "'NAME=VALUE ...'", "Search from here, not from the default",
           request->start);
  add_context_options(command, request->context, /*opens_gpu=*/false);
  add_output_option(command, request->run.path);
  command.callback([request] { run_tuner(*request); });
}

void add_merge(CLI::App &parent) {
  const auto paths = std::make_shared<std::pair<std::vector<std::string>, std::string>>();
  CLI::App &command = *parent.add_subcommand("merge", "Join tuning files");
  command.footer(std::string("Example:\n") + kMergeExample);
  command.add_option("FILE", paths->first, "The files to join")->required();
  add_output_option(command, paths->second);
  command.callback([paths] {
    tune::TuningFile file(paths->second);
    for (const std::string &path : paths->first)
      merge_entries(file.entries, tune::read_tuning_file(path));
    file.save();
    std::cout << "wrote " << paths->second << '\n';
  });
}

}  // namespace

void add_tune_command(CLI::App &app) {
  CLI::App &tune = *app.add_subcommand("tune", "Fit a kernel to this machine and a shape");
  tune.footer("Examples:\n" + add_operations(tune, &FrontEnd::tune, fill_tune) + kMergeExample);
  add_merge(tune);
}

}  // namespace widen::cli
