#include <CLI/CLI.hpp>
#include <memory>

#include "apps/tune/tuned_kernels.h"
#include "apps/verify/workload.h"
#include "apps/widen/numbers.h"
#include "apps/widen/options.h"
#include "generators/compiler/jit.h"
#include "runtime/core/execution.h"
#include "runtime/core/view.h"

namespace widen::cli {
namespace {

struct BenchRequest {
  SpecWords words;
  widen_context context{};
  verify::Shape shape;
  std::vector<int32_t> axes;
  int64_t batches = 1;
  bool fixed_shape = false;
  std::string tuning;
};

void bench(const BenchRequest &request) {
  Spec spec = request.words.spec();
  const bool is_gemm = spec.kind == kGemm;
  if (is_gemm ? !request.shape.empty() : request.batches != 1 || request.fixed_shape) {
    throw std::invalid_argument(
        "a GEMM's size is --m, --n, --k and --batch, and any other kernel's is --shape");
  }
  if (spec.kind != kReduce && !request.axes.empty())
    throw std::invalid_argument("only a reduction takes --axis");
  for (int32_t *extent : {&spec.m, &spec.n, &spec.k}) {
    if (is_gemm && *extent == 0) *extent = 1024;
  }
  const Spec kernel = request.fixed_shape ? spec : generalized(spec);
  const Library library =
      request.tuning.empty()
          ? jit_library(kernel)
          : jit_tuned_library(kernel, tune::tuned_for_call(
                                          request.tuning, is_gemm ? tune::with_layouts(spec) : spec,
                                          request.context.target));
  const verify::Shape shape = request.shape.empty() ? verify::Shape{4096, 4096} : request.shape;
  const verify::Workload workload =
      is_gemm ? verify::gemm_workload(spec, request.batches, library, request.context)
              : verify::array_workload(spec, shape, request.axes, library, request.context);
  const verify::Timing timing = verify::time_workload(workload, 0.5);

  Execution execution;
  execution.prepare(&request.context, nullptr);
  const widen_target target = request.context.target;
  printf("%s on %s, threads: %d\n%s: %.4g %s, %.4g ms a call (median; spread %.0f%%)%s\n",
         spec_text(kernel).c_str(),
         target_info(target == WIDEN_TARGET_HOST ? best_available_target() : target).name,
         execution.threads(), workload.shape.c_str(), workload.amount / timing.seconds * 1e-9,
         workload.unit, timing.seconds * 1e3, timing.spread * 100,
         verify::ratio_to_cublas(workload).c_str());
}

}  // namespace

void add_bench_command(CLI::App &app) {
  const auto request = std::make_shared<BenchRequest>();
  CLI::App *command = app.add_subcommand("bench", "Time a kernel on this machine");
  command->footer(
      "A GEMM is 1024 along each axis that is not given. Casts and reductions count the bytes "
      "read.\n\n"
      "Examples:\n"
      "  widen bench gemm --a bf16 --b bf16 --m 128 --n 3072 --k 768 --b-layout packed --threads "
      "1\n"
      "  widen bench reduce op=sum in=f16 --shape 8192,8192 --axis 0");
  add_spec_words(*command, request->words);
  add_context_options(*command, request->context);
  add_tuning_option(*command, request->tuning);
  command
      ->add_option_function<std::string>(
          "--batch",
          [request](const std::string &text) {
            request->batches = parse_integer("--batch", text, 1, kMaxExtent);
          },
          "Batches of a GEMM")
      ->type_name("N");
  command->add_flag("--fixed-shape", request->fixed_shape,
                    "Generate the GEMM for just this shape and these layouts");
  command
      ->add_option_function<std::string>(
          "--shape",
          [request](const std::string &list) {
            for (const std::string &text : CLI::detail::split(list, ','))
              request->shape.push_back(parse_integer("--shape", text, 1, kMaxExtent));
            if (request->shape.size() > WIDEN_MAX_RANK)
              throw std::invalid_argument("--shape may have up to 8 axes");
          },
          "Input of a cast or reduction (default: 4096,4096)")
      ->type_name("LIST");
  command->add_option("--axis", request->axes, "An axis to reduce; may be repeated (default: all)")
      ->allow_extra_args(false)
      ->type_name("N");
  command->callback([request] { bench(*request); });
}

}  // namespace widen::cli
