#include <CLI/CLI.hpp>

#include "apps/device/commands.h"
#include "apps/harness/operation.h"
#include "apps/widen/options.h"

namespace widen::cli {
namespace {

struct TimeRequest {
  std::vector<std::string> words;
  widen_context context{};
  int32_t size = 512;
};

void time_catalogue(const TimeRequest &request) {
  std::vector<const Kernel *> chosen;
  for (int index = 0; index < kCatalogue.count; ++index) {
    const std::string text =
        Text().add(" %s ", spec_text(kCatalogue.kernels[index].spec).c_str()).c_str();
    const auto holds = [&](const std::string &word) {
      return text.find(" " + word + " ") != std::string::npos;
    };
    if (std::all_of(request.words.begin(), request.words.end(), holds)) {
      chosen.push_back(&kCatalogue.kernels[index]);
    }
  }
  if (chosen.empty()) {
    throw std::invalid_argument("no spec in this program holds '" +
                                CLI::detail::join(request.words, " ") + "'; give fewer words");
  }
  printf("target %s\n", target_name(request.context));
  for (const Kernel *kernel : chosen) {
    const harness::Operation &operation = harness::operation(kernel->spec.kind);
    for (const auto &[spec, dimensions] : operation.survey(kernel->spec, request.size))
      print_speed(kernel->spec, operation.workload(spec, dimensions), {kernel, 1}, request.context);
  }
}

}  // namespace

Speed print_speed(const Spec &kernel, const harness::Workload &workload, const Library &library,
                  const widen_context &context, double peak_bandwidth, FILE *lines) {
  const harness::Runner runner(*workload.problem, library, context);
  const double rate = workload.amount / runner.timer(library).median(0.1).seconds;
  const bool reads = peak_bandwidth > 0 && std::string(workload.unit) == "GB/s";
  const Speed speed{rate * 1e-9, reads ? rate / peak_bandwidth : 0,
                    runner.ratio_to_cublas(library)};
  fprintf(lines, "%9.2f %-6s %-26s %s%s%s\n", speed.rate, workload.unit, workload.shape.c_str(),
          spec_text(kernel).c_str(),
          harness::share_text(speed.of_bandwidth, "peak bandwidth").c_str(),
          harness::share_text(speed.of_cublas, "cuBLAS").c_str());
  fflush(lines);
  return speed;
}

void add_time_command(CLI::App &app) {
  const auto request = std::make_shared<TimeRequest>();
  CLI::App *command = app.add_subcommand("time", "Print the speed of each kernel");
  command->footer("Example:\n  widen-device time gemm a=f32 --size 1024 --threads 1");
  command->add_option("words", request->words, "Time only the specs that hold all of these")
      ->type_name("WORD");
  add_context_options(*command, request->context);
  add_integer(*command, "--size", with_default("Length of every axis", request->size),
              request->size, 2, 8192);
  command->callback([request] { time_catalogue(*request); });
}

}  // namespace widen::cli
