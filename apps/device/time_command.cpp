#include "apps/device/time_command.h"

#include <CLI/CLI.hpp>
#include <chrono>
#include <cinttypes>
#include <cmath>
#include <functional>

#include "apps/verify/cast_problem.h"
#include "apps/verify/gemm_problem.h"
#include "apps/verify/reduce_problem.h"
#include "apps/verify/values.h"
#include "apps/widen/numbers.h"
#include "apps/widen/options.h"

namespace widen::cli {
namespace {

using verify::Tensor;

struct TimeRequest {
  std::vector<std::string> words;
  widen_context context{};
  int64_t size = 512;
};

Tensor ordinary(widen_type type, const verify::Shape &shape) {
  verify::Random random(1);
  Tensor tensor(type, shape);
  fill(tensor, verify::Values::kOrdinary, random);
  return tensor;
}

// The best of at least three calls, and of as many more as fit in a tenth of a second.
double least_seconds(const std::function<widen_status(widen_error *)> &call) {
  using Clock = std::chrono::steady_clock;
  double least = INFINITY;
  double total = 0;
  for (int count = 0; count < 3 || total < 0.1; ++count) {
    widen_error error{};
    const Clock::time_point start = Clock::now();
    if (call(&error) != WIDEN_OK) throw std::runtime_error(error.message);
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    least = std::min(least, seconds);
    total += seconds;
  }
  return least;
}

void print_rate(double amount, double seconds, const char *unit, const Text &form,
                const Spec &spec) {
  printf("%9.2f %-6s %-26s %s\n", amount / seconds * 1e-9, unit, form.c_str(),
         spec_text(spec).c_str());
  fflush(stdout);
}

// A square product, and one row by packed weights.
void time_gemm(const Kernel &kernel, const widen_context &context, int64_t size) {
  const Spec &spec = kernel.spec;
  const Library library = {&kernel, 1};
  for (const int64_t m : {size, int64_t{1}}) {
    verify::GemmProblem gemm;
    gemm.a = ordinary(spec.a, {m, size});
    gemm.b = ordinary(spec.b, {size, size});
    gemm.out = Tensor(spec.out, {m, size});
    gemm.accumulator = spec.acc;
    // The steps without which the call would not be this kernel's.
    if (spec.activation != kAnyActivation) gemm.activation = spec.activation;
    if (spec.scale != 0) gemm.scale = 0x1p-10;
    if (spec.alpha != 0) gemm.alpha = 0.5;
    if (spec.b_scale != 0) gemm.b_scale = ordinary(spec.b_scale, {size});
    if (spec.bias != 0) gemm.bias = ordinary(spec.bias, {size});
    std::unique_ptr<verify::GuardedMemory> packed;
    const double seconds = least_seconds([&](widen_error *error) {
      if (m == size) return gemm.run(library, context, error);
      if (!packed) WIDEN_TRY(verify::pack(library, gemm.pack_args(context), packed, error));
      return gemm.run_packed(library, context, *packed, error);
    });
    print_rate(2.0 * m * size * size, seconds, "GOP/s",
               Text().add("%" PRId64 " x %" PRId64 " x %" PRId64 "%s", m, size, size,
                          packed ? " packed" : ""),
               spec);
  }
}

// The rate at which `problem` reads a square input.
void time_reading(const verify::Problem &problem, const char *how, const Kernel &kernel,
                  const widen_context &context, int64_t size) {
  const double seconds = least_seconds([&](widen_error *error) {
    return problem.run({&kernel, 1}, context, error);
  });
  print_rate(1.0 * size * size * info(kernel.spec.in).bytes(), seconds, "GB/s",
             Text().add("%" PRId64 " x %" PRId64 "%s", size, size, how), kernel.spec);
}

void time_kernel(const Kernel &kernel, const widen_context &context, int64_t size) {
  const Spec &spec = kernel.spec;
  if (spec.kind == kGemm) return time_gemm(kernel, context, size);
  if (spec.kind == kCast) {
    verify::CastProblem cast;
    cast.in = ordinary(spec.in, {size, size});
    cast.out = Tensor(spec.out, {size, size});
    return time_reading(cast, "", kernel, context, size);
  }
  verify::ReduceProblem reduce;
  reduce.op = spec.op;
  reduce.accumulator = spec.acc;
  reduce.in = ordinary(spec.in, {size, size});
  for (const int32_t axis : {0, 1}) {
    reduce.axes = {axis};
    reduce.out = Tensor(spec.out, reduce.out_shape());
    time_reading(reduce, axis == 0 ? " axis 0" : " axis 1", kernel, context, size);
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
