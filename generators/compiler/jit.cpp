#include "generators/compiler/jit.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstring>
#include <deque>
#include <map>

#include "generators/compiler/cache.h"
#include "generators/compiler/pipelines.h"
#include "generators/compiler/process.h"
#include "generators/compiler/toolchain.h"

namespace widen {
namespace {

struct JitKernel : Kernel {
  mutable std::vector<TargetCode> owned_codes;  // which keep their pipelines, once they are loaded
  widen_target modelled = WIDEN_TARGET_HOST;
  Schedule tuning;
  std::vector<TunedKernel> owned_tuned;
};

std::recursive_mutex mutex;

// A fork waits for any other thread that compiles, so that the child finds the mutex free, and
// Halide and these tables whole. It is recursive, since compiling starts programs.
__attribute__((constructor)) void guard_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                 [] { new (&mutex) std::recursive_mutex; });
}

Pipeline load(const PipelineId &id) {
  const std::string symbol = pipeline_symbol(id);
  static std::map<std::pair<std::string, widen_target>, Pipeline> loaded;
  Pipeline &pipeline = loaded[{symbol, id.modelled_on}];
  if (pipeline != nullptr) return pipeline;

  const TemporaryFolder folder;
  const std::string object = folder.path() / "pipeline.o";
  const std::string library = folder.path() / ("pipeline" + std::to_string(loaded.size()) + ".so");
  write_text_file(
      library, cached("shared " + pipeline_key(id), [&] {
        const std::string linked = folder.path() / "linked.so";
        write_text_file(object, compile_pipeline(id));
        run_family_tool(kHostFamily, "ld", {"-shared", "-z", "noexecstack", "-o", linked, object});
        return read_text_file(linked);
      }));
  void *handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw std::runtime_error(std::string("cannot load a compiled kernel: ") + dlerror() +
                             "; set TMPDIR to a folder that may hold programs");
  }
  pipeline = reinterpret_cast<Pipeline>(dlsym(handle, (symbol + "_argv").c_str()));
  return pipeline;
}

// The runtime has no exceptions, so none may pass through it.
template <typename Action>
auto or_null(widen_error *error, const Action &action) -> decltype(action()) {
  try {
    return action();
  } catch (const std::exception &failure) {
    fail(error, WIDEN_INTERNAL_ERROR, "%s", failure.what());
    return nullptr;
  }
}

Pipeline compile(const Kernel &kernel, const TargetCode &code, int variant, widen_error *error) {
  const auto &jit = static_cast<const JitKernel &>(kernel);
  const std::lock_guard lock(mutex);
  Pipeline &pipeline = jit.owned_codes[&code - jit.codes].pipelines[variant];
  if (pipeline != nullptr) return pipeline;
  return pipeline = or_null(error, [&] {
           const bool is_modelled = jit.modelled != WIDEN_TARGET_HOST;
           PipelineId id =
               pipeline_of(jit.spec, is_modelled ? jit.modelled : code.target, variant, jit.tuning);
           if (is_modelled) id.modelled_on = code.target;
           return load(id);
         });
}

// `modelled` is an instruction set, or WIDEN_TARGET_HOST for none.
const Kernel &kernel_for(const Spec &spec, widen_target modelled) {
  const std::lock_guard lock(mutex);
  static std::map<std::pair<std::string, widen_target>, JitKernel> kernels;
  JitKernel &kept = kernels[{spec_text(spec).c_str(), modelled}];
  if (kept.compile != nullptr) return kept;

  // Planning may throw, and must then leave nothing half made.
  JitKernel kernel{};
  kernel.modelled = modelled;
  for (const TargetInfo &row : kTargets) {
    const bool of_host = strcmp(row.family, kHostFamily) == 0 || is_gpu(row.target);
    if (modelled != WIDEN_TARGET_HOST ? row.target != modelled : !of_host) continue;
    TargetCode &code = kernel.owned_codes.emplace_back(plan_code(spec, row.target));
    code.gpu = gpu::calls_of(row.target);
    if (modelled != WIDEN_TARGET_HOST) code.target = WIDEN_TARGET_X86_AVX2;
  }
  static_cast<Kernel &>(kernel) = {spec, kernel.owned_codes.data(),
                                   static_cast<int>(kernel.owned_codes.size()), compile};
  return kept = std::move(kernel);
}

}  // namespace

Library with_jit(Library known) {
  known.make = [](const Spec &call, widen_error *error) {
    return or_null(error, [&] { return &kernel_for(generalized(call), WIDEN_TARGET_HOST); });
  };
  return known;
}

TunedKernel jit_tuned_kernel(const TunedSpec &tuned) {
  const TargetCode plan = plan_code(tuned.spec, tuned.target, tuned.tuning);
  const std::lock_guard lock(mutex);
  static std::map<std::string, JitKernel> kernels;
  const auto [entry, is_new] = kernels.try_emplace(
      pipeline_symbol({tuned.spec, tuned.target, 0, WIDEN_TARGET_HOST, tuned.tuning}));
  JitKernel &kernel = entry->second;
  if (is_new) {
    kernel.owned_codes = {plan};
    kernel.owned_codes[0].gpu = gpu::calls_of(tuned.target);
    kernel.tuning = tuned.tuning;
    static_cast<Kernel &>(kernel) = {tuned.spec, kernel.owned_codes.data(), 1, compile};
  }
  return {&kernel, tuned.shapes, tuned.threads, tuned.tuning};
}

Library jit_library(const Spec &spec) {
  return {&kernel_for(spec, WIDEN_TARGET_HOST), 1};
}

Library jit_tuned_library(const Spec &spec, const std::vector<TunedSpec> &tuned) {
  const std::lock_guard lock(mutex);
  JitKernel made = static_cast<const JitKernel &>(kernel_for(spec, WIDEN_TARGET_HOST));
  for (const TunedSpec &each : tuned) made.owned_tuned.push_back(jit_tuned_kernel(each));
  static std::deque<JitKernel> kernels;
  JitKernel &kernel = kernels.emplace_back(std::move(made));
  kernel.codes = kernel.owned_codes.data();
  kernel.tuned = kernel.owned_tuned.data();
  kernel.tuned_count = static_cast<int>(tuned.size());
  return {&kernel, 1};
}

Library jit_library_modelling(const Spec &spec, widen_target target) {
  return {&kernel_for(spec, target), 1};
}

}  // namespace widen
