// Vulkan kernels are run. CUDA kernels are assembled, and run only where there is a GPU.
#include <cstdlib>

#include "apps/verify/gpu_memory.h"
#include "apps/verify/reduce_problem.h"
#include "generators/gpu_programs.h"
#include "generators/jit.h"
#include "generators/kernel_objects.h"
#include "generators/process.h"
#include "generators/spec_parser.h"
#include "runtime/entry_points.h"
#include "runtime/gpu/calls.h"
#include "tests/support/support.h"

namespace widen::test {

Library library_under_test() {
  return with_jit();
}

namespace {

// Between them, these take every branch of the GPU schedules and every workaround.
constexpr const char *kSpecs[] = {
    "gemm a=f32 b=f32 batch-reduce alpha c=f32 bias=f32 activation=any clamp",
    "gemm a=f16 b=e4m3 out=bf16",
    "gemm a=f64 b=f32 activation=gelu",
    "gemm a=u8 b=i8 out=u8 a-zero b-zero scale a-scale=f32 b-scale=f32 bias=i32 out-zero",
    "gemm a=u8 b=u8 c=i32 activation=relu",
    "gemm a=i16 b=i8 b-zero",
    "reduce op=sum in=f32",
    "reduce op=sumsq in=f64",
    "reduce op=sumsq in=i8",
    "reduce op=mean in=bf16 out=bf16",
    "reduce op=min in=f32",
    "reduce op=argmax in=f16",
    "reduce op=cumsum in=f32",
    "cast in=f32 out=f16",
    "cast in=e5m2 out=i8",
    "cast in=f64 out=f32",
    "cast in=f32 out=f64",
};

// For a longer hunt, set WIDEN_TEST_GPU_CATALOGUE.
std::vector<std::string> specs() {
  std::vector<std::string> texts(std::begin(kSpecs), std::end(kSpecs));
  for (int at = 0; getenv("WIDEN_TEST_GPU_CATALOGUE") != nullptr && at < kCatalogue.count; ++at) {
    const std::string text = spec_text(kCatalogue.kernels[at].spec).c_str();
    if (std::count(texts.begin(), texts.end(), text) == 0) texts.push_back(text);
  }
  return texts;
}

class GpuSpec : public testing::TestWithParam<std::string> {
 protected:
  // The file that holds a pipeline's PTX or SPIR-V.
  std::string write_code(const PipelineId &id) const {
    std::string code = gpu_program(id).substr(sizeof(gpu::Program));
    if (id.target == WIDEN_TARGET_CUDA) code.pop_back();  // its terminator
    write_text_file(folder_.path() / "code", code);
    return folder_.path() / "code";
  }

  Verdict verdict_on(widen_target target) const {
    Options options;
    options.targets = {target};
    options.cases = 2 * kLargeEvery;
    return verify_kernel(*jit_library(spec_).kernels, options).front();
  }

  const Spec spec_ = parse_spec(GetParam());
  const TemporaryFolder folder_;
};

TEST_P(GpuSpec, VulkanMeetsTheContract) {
  const Verdict verdict = verdict_on(WIDEN_TARGET_VULKAN);
  EXPECT_EQ(verdict.outcome, Verdict::kPassed) << verdict.detail;
  // Only what passes through float arithmetic has a bound.
  if (!is_float(spec_.kind == kGemm ? epilogue_type(spec_) : spec_.acc)) {
    EXPECT_EQ(verdict.detail, kBitForBit);
  }
}

TEST_P(GpuSpec, VulkanCodeIsValid) {
  for (const PipelineId &id : pipelines_of({spec_}, {WIDEN_TARGET_VULKAN})) {
    EXPECT_EQ(run_tool({"spirv-val", "--target-env", "vulkan1.2", write_code(id)}, "spirv-tools"),
              "");
  }
}

TEST_P(GpuSpec, CudaAssemblesWithItsSumsInRegisters) {
  for (const PipelineId &id : pipelines_of({spec_}, {WIDEN_TARGET_CUDA})) {
    SCOPED_TRACE(pipeline_symbol(id));
    const std::string file = write_code(id);
    const std::string ptx = read_text_file(file);
    for (const char *forbidden : {".ftz", ".approx", ".full", ".local", ".extern .func"}) {
      EXPECT_EQ(ptx.find(forbidden), std::string::npos) << forbidden;
    }
    // ptxas would fuse a float operation that names no rounding.
    for (const char *loose : {"add.f32", "sub.f32", "mul.f32", "add.f64", "sub.f64", "mul.f64"}) {
      EXPECT_EQ(ptx.find(loose), std::string::npos) << loose;
    }
    const bool fuses =
        is_float(spec_.acc) &&
        (spec_.kind == kGemm || (spec_.op == WIDEN_REDUCE_SUMSQ &&
                                 (id.variant == gpu::kByThread || id.variant == gpu::kByLanes)));
    EXPECT_EQ(ptx.find("fma.rn") != std::string::npos, fuses);
    if (spec_.kind == kGemm && spec_.acc == WIDEN_I32) {
      EXPECT_NE(ptx.find("dp4a"), std::string::npos);
    }
    for (const char *architecture : {"-arch=sm_80", "-arch=sm_90"}) {
      const std::string report =
          run_tool({"ptxas", "-v", architecture, file, "-o", file + ".cubin"}, "the CUDA toolkit");
      EXPECT_TRUE(
          contains(report, " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
    }
  }
}

TEST_P(GpuSpec, OnAnNvidiaGpuTheBitsAreTheReferences) {
  const Verdict verdict = verdict_on(WIDEN_TARGET_CUDA);
  if (verdict.outcome == Verdict::kSkipped) GTEST_SKIP() << verdict.detail;
  EXPECT_EQ(verdict.outcome, Verdict::kPassed) << verdict.detail;
}

INSTANTIATE_TEST_SUITE_P(, GpuSpec, testing::ValuesIn(specs()),
                         [](const auto &each) { return test_name(each.param); });

// Host tensors are made dense on their way, so only these show the kernels every stride.
TEST(VulkanMemory, AnyLayoutGivesTheBitsOfHostPointersAndLeavesItsGaps) {
  const widen_context context = make_context(WIDEN_TARGET_VULKAN);
  for (const char *text : {kSpecs[0], kSpecs[3], kSpecs[6], kSpecs[12], kSpecs[13]}) {
    const Spec spec = parse_spec(text);
    const Library library = jit_library(spec);
    for (uint64_t seed = 1; seed <= 40; ++seed) {
      Random random(seed);
      const std::unique_ptr<Problem> problem = draw_problem(spec, {}, random);
      const Tensor before = problem->out.clone();
      ASSERT_EQ(problem->run(library, context, nullptr), WIDEN_OK);
      const Tensor expected = problem->out.clone();
      problem->out.restore(before);
      GpuMemory memory(context);
      const auto run = [&](auto entry, const auto &args) {
        widen_error error{};
        EXPECT_EQ(entry(library, &args, &error), WIDEN_OK) << error.message;
        memory.fetch(problem->out, args.out);
      };
      const auto run_array = [&](auto entry, const auto &array) {
        auto args = array.args(context);
        memory.place(array.in, args.in);
        memory.place(array.out, args.out);
        run(entry, args);
      };
      if (const auto *product = dynamic_cast<const GemmProblem *>(problem.get())) {
        widen_gemm_args args = product->args(context);
        memory.place(*product, args);
        run(gemm, args);
      } else if (spec.kind == kReduce) {
        run_array(reduce, static_cast<const ReduceProblem &>(*problem));
      } else {
        run_array(cast, static_cast<const CastProblem &>(*problem));
      }
      ASSERT_EQ(difference(problem->out, expected), "") << text << ": " << problem->text();
      ASSERT_TRUE(problem->out.canaries_intact()) << text << ": " << problem->text();
    }
  }
}

TEST(VulkanMemory, MistakesAreRefused) {
  widen_error error{};
  void *memory = nullptr;
  EXPECT_TRUE(refused(widen_vulkan_allocate(nullptr, size_t{1} << 50, &memory, &error), error,
                      WIDEN_OUT_OF_MEMORY, "out of memory"));
  widen_context context = make_context(WIDEN_TARGET_HOST);
  context.gpu = 99;
  EXPECT_TRUE(refused(widen_vulkan_allocate(&context, 8, &memory, &error), error,
                      WIDEN_TARGET_UNAVAILABLE, "device with the number 99"));

  context.gpu = 0;
  ASSERT_EQ(widen_vulkan_allocate(&context, 8, &memory, &error), WIDEN_OK);
  CastProblem problem;
  problem.in = tensor_of(WIDEN_F32, {5}, {1});
  problem.out = Tensor(WIDEN_F16, {5});
  widen_cast_args args = problem.args(context);
  args.out.device = WIDEN_DEVICE_VULKAN;
  for (void *wrong : {args.out.data, memory}) {  // the host's, and too small
    args.out.data = wrong;
    EXPECT_TRUE(refused(cast(jit_library(parse_spec(kSpecs[13])), &args, &error), error,
                        WIDEN_INVALID_ARGUMENT, "do not lie within one block"));
  }
  args.in.device = WIDEN_DEVICE_CUDA;
  EXPECT_TRUE(refused(cast(with_jit(), &args, &error), error, WIDEN_INVALID_ARGUMENT,
                      "out is in the memory of vulkan, but this call runs on cuda"));
  widen_vulkan_release(memory);
}

}  // namespace
}  // namespace widen::test
