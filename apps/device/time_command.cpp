#include "apps/device/time_command.h"

#include <CLI/CLI.hpp>

#include "apps/verify/workload.h"
#include "apps/widen/numbers.h"
#include "apps/widen/options.h"

namespace widen::cli {
namespace {

struct TimeRequest {
  std::vector<std::string> words;
  widen_context context{};
  int64_t size = 512;
};

// A GEMM is timed as a square, and as one row by packed weights.
void time_kernel(const Kernel &kernel, const widen_context &context, int64_t size) {
  const Library library = {&kernel, 1};
  for (int32_t form = 0; form < (kernel.spec.kind == kCast ? 1 : 2); ++form) {
    Spec spec = kernel.spec;
    spec.n = spec.k = static_cast<int32_t>(size);
    spec.m = form == 0 ? spec.n : 1;
    spec.b_layout = form == 0 ? kRowMajorB : kPackedB;
    spec.order = WIDEN_ORDER_FIXED;
    const verify::Workload workload =
        spec.kind == kGemm ? verify::gemm_workload(spec, 1, library, context)
                           : verify::array_workload(spec, {size, size}, {form}, library, context);
    printf("%9.2f %-6s %-26s %s%s\n",
           workload.amount / verify::time_workload(workload, 0.1).seconds * 1e-9, workload.unit,
           workload.shape.c_str(), spec_text(kernel.spec).c_str(),
           verify::ratio_to_cublas(workload).c_str());
    fflush(stdout);
  }
}

void time_catalogue(const TimeRequest &request) {
  const widen_target target = request.context.target;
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
  printf("target %s\n",
         target_info(target == WIDEN_TARGET_HOST ? best_available_target() : target).name);
  for (const Kernel *kernel : chosen) time_kernel(*kernel, request.context, request.size);
}

}  // namespace

void add_time_command(CLI::App &app) {
  const auto request = std::make_shared<TimeRequest>();
  CLI::App *command = app.add_subcommand("time", "Print the speed of each kernel");
  command->footer("Example:\n  widen-device time gemm a=f32 --size 1024 --threads 1");
  command->add_option("words", request->words, "Time only the specs that hold all of these")
      ->type_name("WORD");
  add_context_options(*command, request->context);
  command
      ->add_option_function<std::string>(
          "--size",
          [request](const std::string &text) {
            request->size = parse_integer("--size", text, 2, 8192);
          },
          "Length of every axis (default: " + std::to_string(request->size) + ")")
      ->type_name("N");
  command->callback([request] { time_catalogue(*request); });
}

}  // namespace widen::cli
