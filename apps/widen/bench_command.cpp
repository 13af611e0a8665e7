#include <CLI/CLI.hpp>
#include <memory>

#include "apps/harness/operation.h"
#include "apps/tune/space.h"
#include "apps/tune/tuner.h"
#include "apps/widen/options.h"
#include "generators/compiler/jit.h"
#include "runtime/core/execution.h"
#include "runtime/core/view.h"

namespace widen::cli {
namespace {

struct BenchRequest {
  SpecWords words;
  widen_context context{};
  harness::Dimensions dimensions;
  bool fixed_shape = false;
  std::string tuning;
};

// Refuses the sizes that the operation does not take, and fills in those that are missing.
void settle_sizes(const harness::Operation &operation, bool fixed_shape, Spec &spec,
                  harness::Dimensions &dimensions) {
  if (!operation.usual_shape.empty() ? dimensions.batches != 1 || fixed_shape
                                     : !dimensions.shape.empty()) {
    throw std::invalid_argument(
        "a GEMM's size is --m, --n, --k and --batch, and any other kernel's is --shape");
  }
  if (!operation.takes_axes && !dimensions.axes.empty())
    throw std::invalid_argument("only a reduction takes --axis");
  for (const SpecKey &key : spec_keys()) {
    const bool is_extent = key.value == SpecKey::kExtent && key.belongs_to(spec.kind);
    if (is_extent && spec.*key.field == 0) spec.*key.field = 1024;
  }
  if (dimensions.shape.empty()) dimensions.shape = operation.usual_shape;
}

Library library_to_time(const BenchRequest &request, const Spec &kernel, const Spec &call) {
  if (request.tuning.empty()) return jit_library(kernel);
  const tune::Space *space = tune::find_space(call.kind);
  const Spec laid_out = space != nullptr ? space->with_layouts(call) : call;
  return jit_tuned_library(kernel,
                           tune::tuned_for_call(request.tuning, laid_out, request.context.target));
}

void bench(BenchRequest &request) {
  Spec spec = request.words.spec();
  const harness::Operation &operation = harness::operation(spec.kind);
  settle_sizes(operation, request.fixed_shape, spec, request.dimensions);
  const Spec kernel = request.fixed_shape ? spec : generalized(spec);
  const Library library = library_to_time(request, kernel, spec);
  const harness::Workload workload = operation.workload(spec, request.dimensions);
  const harness::Runner runner(*workload.problem, library, request.context);
  const harness::Timing timing = runner.timer(library).median(0.5);

  Execution execution;
  execution.prepare(&request.context, nullptr);
  printf("%s on %s, threads: %d\n%s: %.4g %s, %.4g ms a call (median; spread %.0f%%)%s\n",
         spec_text(kernel).c_str(), target_name(request.context), execution.threads(),
         workload.shape.c_str(), workload.amount / timing.seconds * 1e-9, workload.unit,
         timing.seconds * 1e3, timing.spread * 100,
         harness::share_text(runner.ratio_to_cublas(library), "cuBLAS").c_str());
}

void set_shape(harness::Shape &shape, const std::string &list) {
  for (const std::string &text : CLI::detail::split(list, ','))
    shape.push_back(parse_integer("--shape", text, 1, kMaxExtent));
  if (shape.size() > WIDEN_MAX_RANK) throw std::invalid_argument("--shape may have up to 8 axes");
}

}  // namespace

void add_bench_command(CLI::App &app) {
  const auto request = std::make_shared<BenchRequest>();
  CLI::App *command = app.add_subcommand("bench", "Time a kernel on this machine");
  command->footer(
      "A GEMM is 1024 along each axis that is not given. An attention is causal, and counts\n"
      "the products that its queries see. The other kernels count the bytes read.\n\n"
      "Examples:\n"
      "  widen bench gemm --a bf16 --b bf16 --m 128 --n 3072 --k 768 --b-layout packed --threads "
      "1\n"
      "  widen bench reduce op=sum in=f16 --shape 8192,8192 --axis 0");
  add_spec_words(*command, request->words);
  add_context_options(*command, request->context);
  add_tuning_option(*command, request->tuning);
  add_integer(*command, "--batch", "Batches of a GEMM", request->dimensions.batches, 1, kMaxExtent);
  command->add_flag("--fixed-shape", request->fixed_shape,
                    "Generate the GEMM for just this shape and these layouts");
  add_text(*command, "--shape", "LIST",
           "The input (default: 4096,4096), or an attention's H,G,M,L,D",
           [request](const std::string &list) { set_shape(request->dimensions.shape, list); });
  command
      ->add_option("--axis", request->dimensions.axes,
                   "An axis to reduce; may be repeated (default: all)")
      ->allow_extra_args(false)
      ->type_name("N");
  command->callback([request] { bench(*request); });
}

}  // namespace widen::cli
