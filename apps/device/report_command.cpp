#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "apps/device/commands.h"
#include "apps/harness/cuda_peers.h"
#include "apps/harness/operation.h"
#include "apps/harness/verifier.h"
#include "apps/widen/options.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/gpu_calls.h"
#include "runtime/core/view.h"

namespace widen::cli {
namespace {

using Json = nlohmann::ordered_json;

struct ReportRequest {
  widen_context context{};
  int cases = harness::Options().cases;
  int32_t size = 4096;
  bool as_json = false;

  FILE *lines() const { return as_json ? stderr : stdout; }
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
class Speeds {
 public:
  Speeds(const ReportRequest &request, Json &rows) : request_(request), rows_(rows) {}

  void begin(const char *heading) const { fprintf(request_.lines(), "\n%s\n", heading); }

  void square(const std::string &types, int32_t b_layout = kRowMajorB) const {
    const int32_t size = request_.size;
    product(types, size, size, size, b_layout, false);
  }

  void decode(const std::string &types) const {
    const auto scaled = [&](int64_t extent) { return divide_up(extent * request_.size, 4096); };
    for (const auto &shape : kDecodeShapes) {
      product(types, shape.m, scaled(shape.n), scaled(shape.k), shape.b_layout, true);
    }
  }

  void rows(const char *text) const {
    const Spec spec = parse_spec(text);
    const int64_t side = request_.size;
    print(spec, {{4 * side, side}});
  }

  // 32 heads of 128 in 8 groups: a prompt, and one query.
  void attention() const {
    const Spec spec = parse_spec("attention q=f32 k=f16");
    const int64_t keys = request_.size;
    const int64_t groups = divide_up(keys, 512);
    for (const int64_t queries : {keys, int64_t{1}}) {
      print(spec, {{4 * groups, groups, queries, keys, 128}});
    }
  }

  void sum(const std::string &type) const {
    const Spec spec = parse_spec("reduce op=sum in=" + type);
    const int64_t side = 4 * int64_t{request_.size};
    for (const std::vector<int32_t> &axes : {std::vector<int32_t>{}, {1}, {0}}) {
      print(spec, {{side, side}, axes});
    }
  }

 private:
  void product(const std::string &types, int32_t m, int32_t n, int32_t k, int32_t b_layout,
               bool counts_weights) const {
    Spec spec = parse_spec("gemm " + types);
    spec.b_layout = b_layout;
    k = round_up(k, info(spec.b).record_elements);
    std::tie(spec.m, spec.n, spec.k) = std::tie(m, n, k);
    print(spec, {}, counts_weights ? storage_bytes(spec.b, int64_t{n} * k) : 0);
  }

  // The rate is in `bytes`, if they are given.
  void print(const Spec &sized, const harness::Dimensions &dimensions, int64_t bytes = 0) const {
    Spec spec = sized;
    spec.m = spec.n = spec.k = 0;
    Json row = {{"spec", spec_text(spec).c_str()}};
    try {
      harness::Workload workload = harness::operation(spec.kind).workload(sized, dimensions);
      if (bytes != 0)
        workload = {workload.problem, workload.shape, static_cast<double>(bytes), "GB/s"};
      const Speed speed =
          print_speed(spec, workload, kCatalogue, request_.context, bandwidth_, request_.lines());
      row.update({{"shape", workload.shape}, {"rate", speed.rate}, {"unit", workload.unit}});
      if (speed.of_bandwidth > 0) row["of_bandwidth"] = speed.of_bandwidth;
      if (speed.of_cublas > 0) row["of_cublas"] = speed.of_cublas;
    } catch (const std::exception &refusal) {
      fprintf(request_.lines(), "not timed        %s: %s\n", spec_text(spec).c_str(),
              refusal.what());
      fflush(request_.lines());
      row["refusal"] = refusal.what();
    }
    rows_.push_back(row);
  }

  const ReportRequest &request_;
  Json &rows_;
  const double bandwidth_ =
      request_.context.target == WIDEN_TARGET_CUDA ? harness::peak_cuda_bandwidth() : 0;
};

void time_kernels(const Speeds &speeds, widen_target target) {
  speeds.begin("Square products");
  for (const char *types :
       {"a=f32 b=f32", "a=f64 b=f64", "a=f16 b=f16", "a=bf16 b=bf16", "a=i8 b=i8"})
    speeds.square(types);
  speeds.square("a=i8 b=i8", kTransposedB);
  for (const char *types : {"a=f16 b=f16 order=any", "a=bf16 b=bf16 order=any"}) {
    if (target == WIDEN_TARGET_CUDA) speeds.square(types);
  }
  speeds.begin("Decoding, in bytes of weights read");
  for (const char *types : {"a=f32 b=f32", "a=bf16 b=bf16", "a=i8 b=i8"}) speeds.decode(types);
  speeds.begin("Block formats: a square product, and decoding");
  for (const std::string format : {"q8_0", "q4_0", "q4_k"}) {
    speeds.square("a=f32 quantize-a b=" + format, kPackedB);
    speeds.decode("a=f32 quantize-a b=" + format);
  }
  speeds.begin("Large sums");
  for (const char *type : {"f32", "bf16", "i8"}) speeds.sum(type);
  speeds.begin("Rows, in bytes read; and attention");
  for (const char *spec : {"softmax in=f32", "norm op=rms in=f32 weight=f32"}) speeds.rows(spec);
  speeds.attention();
}

bool verify_catalogue(const ReportRequest &request, const std::string &program, Json &rows) {
  harness::Options options;
  options.targets = {request.context.target};
  options.cases = request.cases;
  options.program = program + " verify";
  std::vector<const Kernel *> kernels(kCatalogue.count);
  for (int index = 0; index < kCatalogue.count; ++index)
    kernels[index] = &kCatalogue.kernels[index];
  harness::report_crashes();
  const auto record = [&](const Kernel &kernel, const harness::Verdict &verdict) {
    rows.push_back({{"spec", spec_text(kernel.spec).c_str()},
                    {"outcome", harness::kOutcomes[verdict.outcome]},
                    {"detail", verdict.detail}});
  };
  return harness::verify_and_print(kernels, options, request.lines(), record);
}

void write_report(const ReportRequest &request, const std::string &program) {
  const widen_target target = request.context.target;
  if (!is_gpu(target)) throw std::invalid_argument("give --target cuda or --target vulkan");
  Selection selection;
  if (select_code(*kCatalogue.kernels, target, selection, nullptr) != WIDEN_OK)
    throw std::invalid_argument("this program has no GPU kernels; `make gpu` builds one that has");
  Text device;
  selection.gpu()->probe(nullptr, &device);
  Json report = {{"format", "widen-gpu-report"}, {"version", 1},
                 {"widen", cli::version()},      {"target", target_info(target).name},
                 {"device", device.c_str()},     {"cases", request.cases}};
  fprintf(request.lines(), "Widen %s, target %s, on %s\n", cli::version(), target_info(target).name,
          device.c_str());
  if (target == WIDEN_TARGET_CUDA) {
    const harness::GpuMemory current(request.context);
    report["peak_bandwidth"] = harness::peak_cuda_bandwidth();
    fprintf(request.lines(), "peak bandwidth %.0f GB/s; cuBLAS %s\n",
            harness::peak_cuda_bandwidth() * 1e-9,
            harness::has_cublas() ? "found" : "not found: put it in LD_LIBRARY_PATH");
  }
  time_kernels(Speeds(request, report["speeds"]), target);
  fputs("\nEvery kernel against the reference\n", request.lines());
  const bool passed = verify_catalogue(request, program, report["verdicts"]);
  if (request.as_json) puts(report.dump(1, ' ', false, Json::error_handler_t::replace).c_str());
  if (!passed) throw CLI::RuntimeError(1);
}

}  // namespace

void add_report_command(CLI::App &app) {
  const auto request = std::make_shared<ReportRequest>();
  CLI::App *command =
      app.add_subcommand("report", "Time a GPU's main kernels, and verify them all");
  command->footer(
      "The status is that of `verify`.\n\nExample:\n"
      "  widen-device-gpu report --target cuda --json > report.json");
  add_context_options(*command, request->context);
  add_integer(*command, "--cases", with_default("Problems for each kernel", request->cases),
              request->cases, 1, INT32_MAX);
  add_integer(
      *command, "--size",
      with_default("Side of the square products; the other shapes scale with it", request->size),
      request->size, 1, 8192);
  command->add_flag("--json", request->as_json,
                    "Print the report as JSON; its lines then go to standard error");
  command->callback([request, program = app.get_name()] { write_report(*request, program); });
}

}  // namespace widen::cli
