#include "apps/device/report_command.h"

#include <CLI/CLI.hpp>

#include "apps/verify/cuda_peers.h"
#include "apps/verify/gpu_memory.h"
#include "apps/verify/verifier.h"
#include "apps/verify/workload.h"
#include "apps/widen/commands.h"
#include "apps/widen/numbers.h"
#include "apps/widen/options.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/gpu_calls.h"
#include "runtime/core/view.h"

namespace widen::cli {
namespace {

struct ReportRequest {
  widen_context context{};
  int cases = verify::Options().cases;
  int32_t size = 4096;
};

// Those of apps/bench/shapes.csv. --size scales n and k.
constexpr struct {
  int32_t m, n, k, b_layout;
} kDecodeShapes[] = {{1, 4096, 4096, kPackedB},
                     {1, 50257, 768, kPackedB},
                     {4, 11008, 4096, kPackedB},
                     {16, 4096, 4096, kPackedB},
                     {1, 4096, 4096, kTransposedB}};

// Prints a line for each workload. One that the device refuses does not stop the others.
class Timer {
 public:
  explicit Timer(const ReportRequest &request) : request_(request) {}

  void square(const std::string &types) const {
    const int32_t size = request_.size;
    product(types, size, size, size, kRowMajorB, false);
  }

  void decode(const std::string &types) const {
    const auto scaled = [&](int64_t extent) { return divide_up(extent * request_.size, 4096); };
    for (const auto &shape : kDecodeShapes) {
      product(types, shape.m, scaled(shape.n), scaled(shape.k), shape.b_layout, true);
    }
  }

  void sum(const std::string &type) const {
    const Spec spec = parse_spec("reduce op=sum in=" + type);
    const int64_t side = 4 * int64_t{request_.size};
    for (const std::vector<int32_t> &axes : {std::vector<int32_t>{}, {1}, {0}}) {
      print(spec, [&] {
        return verify::array_workload(spec, {side, side}, axes, kCatalogue, request_.context);
      });
    }
  }

 private:
  void product(const std::string &types, int32_t m, int32_t n, int32_t k, int32_t b_layout,
               bool counts_weights) const {
    Spec spec = parse_spec("gemm " + types);
    spec.b_layout = b_layout;
    print(spec, [&] {
      Spec sized = spec;
      std::tie(sized.m, sized.n, sized.k) = std::tie(m, n, k);
      verify::Workload workload = verify::gemm_workload(sized, 1, kCatalogue, request_.context);
      if (counts_weights) {
        workload.amount = static_cast<double>(n) * k * info(spec.b).bytes();
        workload.unit = "GB/s";
      }
      return workload;
    });
  }

  void print(const Spec &spec, const std::function<verify::Workload()> &make) const {
    try {
      const verify::Workload workload = make();
      const double rate = workload.amount / verify::time_workload(workload, 0.1).seconds;
      Text peers;
      if (bandwidth_ > 0 && std::string(workload.unit) == "GB/s")
        peers.add(", %.2f of peak bandwidth", rate / bandwidth_);
      peers.add("%s", verify::ratio_to_cublas(workload).c_str());
      printf("%9.2f %-6s %-26s %s%s\n", rate * 1e-9, workload.unit, workload.shape.c_str(),
             spec_text(spec).c_str(), peers.c_str());
    } catch (const std::exception &refusal) {
      printf("not timed        %s: %s\n", spec_text(spec).c_str(), refusal.what());
    }
    fflush(stdout);
  }

  const ReportRequest &request_;
  const double bandwidth_ =
      request_.context.target == WIDEN_TARGET_CUDA ? verify::peak_cuda_bandwidth() : 0;
};

bool verify_catalogue(const ReportRequest &request, const std::string &program) {
  verify::Options options;
  options.targets = {request.context.target};
  options.cases = request.cases;
  options.program = program + " verify";
  std::vector<const Kernel *> kernels(kCatalogue.count);
  for (int index = 0; index < kCatalogue.count; ++index)
    kernels[index] = &kCatalogue.kernels[index];
  verify::report_crashes();
  return verify::verify_and_print(kernels, options);
}

void write_report(const ReportRequest &request, const std::string &program) {
  const widen_target target = request.context.target;
  if (!is_gpu(target)) throw std::invalid_argument("give --target cuda or --target vulkan");
  Selection selection;
  if (select_level(*kCatalogue.kernels, target, selection, nullptr) != WIDEN_OK)
    throw std::invalid_argument("this program has no GPU kernels; `make gpu` builds one that has");
  Text device;
  selection.gpu()->probe(nullptr, &device);
  printf("Widen %s, target %s, on %s\n", cli::version(), target_info(target).name, device.c_str());
  if (target == WIDEN_TARGET_CUDA) {
    const verify::GpuMemory current(request.context);
    printf("peak bandwidth %.0f GB/s; cuBLAS %s\n", verify::peak_cuda_bandwidth() * 1e-9,
           verify::has_cublas() ? "found" : "not found: put it in LD_LIBRARY_PATH");
  }
  const Timer timer(request);
  puts("\nSquare products");
  for (const char *types :
       {"a=f32 b=f32", "a=f64 b=f64", "a=f16 b=f16", "a=bf16 b=bf16", "a=i8 b=i8"})
    timer.square(types);
  puts("\nDecoding, in bytes of weights read");
  for (const char *types : {"a=f32 b=f32", "a=bf16 b=bf16", "a=i8 b=i8"}) timer.decode(types);
  puts("\nLarge sums");
  for (const char *type : {"f32", "bf16", "i8"}) timer.sum(type);
  puts("\nEvery kernel against the reference");
  if (!verify_catalogue(request, program)) throw CLI::RuntimeError(1);
}

}  // namespace

void add_report_command(CLI::App &app) {
  const auto request = std::make_shared<ReportRequest>();
  CLI::App *command =
      app.add_subcommand("report", "Time a GPU's main kernels, and verify them all");
  command->footer(
      "The status is that of `verify`.\n\nExample:\n  widen-device-gpu report --target cuda | tee "
      "report.txt");
  add_context_options(*command, request->context);
  const auto add = [command](const char *flag, int &value, int most, const std::string &help) {
    const auto set = [flag, &value, most](const std::string &text) {
      value = static_cast<int>(parse_integer(flag, text, 1, most));
    };
    command
        ->add_option_function<std::string>(flag, set,
                                           help + " (default: " + std::to_string(value) + ")")
        ->type_name("N");
  };
  add("--cases", request->cases, INT32_MAX, "Problems for each kernel");
  add("--size", request->size, 8192, "Side of the square products; the other shapes scale with it");
  command->callback([request, program = app.get_name()] { write_report(*request, program); });
}

}  // namespace widen::cli
