#include <CLI/CLI.hpp>
#include <iostream>

#include "apps/files/file_io.h"
#include "apps/tune/report.h"
#include "apps/tune/space.h"
#include "apps/tune/tuner.h"
#include "apps/tune/tuning_file.h"
#include "apps/widen/front_end.h"
#include "apps/widen/model_calls.h"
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

// With the target and the threads that the run will have.
tune::Job flags_of(const TuneRequest &request) {
  Execution execution;
  harness::call_or_throw(&Execution::prepare, execution, &request.context);
  tune::Job flags = request.flags;
  flags.threads = execution.threads();
  flags.target = request.context.target != WIDEN_TARGET_HOST ? request.context.target
                                                             : best_available_target();
  return flags;
}

std::vector<tune::Entry> run_tuner(const TuneRequest &request, std::vector<tune::Job> jobs) {
  tune::Run run = request.run;
  run.jobs = std::move(jobs);
  run.budget = parse_budget(request.budget);
  run.shard = parse_shard(request.shard);
  run.start = tune::parse_candidate(request.start);
  try {
    return tune::tune(run);
  } catch (const tune::Interrupted &interrupted) {
    std::cerr << "widen: stopped; " << run.path
              << " has every finished trial, and the same command resumes\n";
    throw CLI::RuntimeError(128 + interrupted.signal);
  }
}

void tune_shapes(TuneRequest &request) {
  std::vector<std::string> &autoschedulers = request.run.autoschedulers;
  autoschedulers = expand_autoschedulers(autoschedulers);
  tune::Job flags = flags_of(request);
  if (request.shapes.empty()) flags.spec = completed(flags.spec);
  const std::vector<tune::Job> jobs =
      request.shapes.empty()
          ? std::vector{tune::make_job(flags)}
          : parse_shape_list(files::read_text(request.shapes), request.shapes, flags);
  for (const tune::Entry &entry : run_tuner(request, jobs))
    std::cout << describe(entry, autoschedulers);
  std::cout << "wrote " << request.run.path << '\n';
}

void tune_model(const TuneRequest &request, const std::string &path) {
  const std::vector<ModelCall> calls = calls_of_model(path, flags_of(request));
  std::vector<tune::Job> jobs;
  jobs.reserve(calls.size());
  for (const ModelCall &call : calls) jobs.push_back(call.job);
  std::cout << table_of_gains(calls, run_tuner(request, jobs)) << "wrote " << request.run.path
            << "; build with it by -DWIDEN_TUNING=" << request.run.path << '\n';
}

CLI::Option *add_output_option(CLI::App &command, std::string &path) {
  return add_text(command, "-o,--output", "FILE", "The tuning file; what it holds already is kept",
                  path)
      ->check([](const std::string &name) { return name.empty() ? "the name is empty" : ""; });
}

void add_run_options(CLI::App &command, TuneRequest &request) {
  add_text(command, "--budget", "TIME",
           "For the whole run, compiling included (default: " + request.budget + ")",
           request.budget);
  add_text(command, "--shard", "I/N", "Do only the I-th of N parts of the work", request.shard);
  add_text(command, "--start", "'NAME=VALUE ...'", "Search from here, not from the default",
           request.start);
  add_context_options(command, request.context, /*opens_gpu=*/false);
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
  if (kind != kReduce) {
    command.add_flag("--from-memory", request->flags.from_memory,
                     "Time it with weights, or K and V, that no cache holds");
  }
  add_run_options(command, *request);
  add_output_option(command, request->run.path)->required();
  command.callback([request] { tune_shapes(*request); });
}

// The options of `tune` itself.
void add_model(CLI::App &tune) {
  const auto request = std::make_shared<TuneRequest>();
  request->budget = "5m";
  request->run.path = "tuning.json";
  CLI::Option *model =
      tune.add_option("MODEL", "A GGUF file, whose products and attention are tuned");
  add_run_options(tune, *request);
  add_output_option(tune, request->run.path)->default_str(request->run.path);
  tune.require_subcommand(0, 1);
  tune.parse_complete_callback([&tune, model] {
    const bool has_own =
        tune.count_all() >
        1 + (tune.get_subcommands().empty() ? 0 : tune.get_subcommands()[0]->count_all());
    if (tune.get_subcommands().empty() ? model->empty() : has_own)
      throw std::invalid_argument(
          "give `widen tune` either a GGUF file, or first one of gemm, reduce, attention and "
          "merge");
  });
  tune.final_callback([request, model] {
    if (!model->empty()) tune_model(*request, model->as<std::string>());
  });
}

void add_merge(CLI::App &parent) {
  const auto paths = std::make_shared<std::pair<std::vector<std::string>, std::string>>();
  CLI::App &command = *parent.add_subcommand("merge", "Join tuning files");
  command.footer(std::string("Example:\n") + kMergeExample);
  command.add_option("FILE", paths->first, "The files to join")->required();
  add_output_option(command, paths->second)->required();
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
  CLI::App &tune =
      *app.add_subcommand("tune", "Fit kernels to this machine, for a model or a shape");
  tune.footer("Examples:\n  widen tune model.gguf --budget 5m -o tuning.json\n" +
              add_operations(tune, &FrontEnd::tune, fill_tune) + kMergeExample);
  add_merge(tune);
  add_model(tune);
}

}  // namespace widen::cli
