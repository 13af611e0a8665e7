#include "generators/compiler/library_writer.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <sstream>
#include <thread>

#include "generators/compiler/c_header.h"
#include "generators/compiler/gpu_programs.h"
#include "generators/compiler/kernel_objects.h"
#include "generators/compiler/output_files.h"
#include "generators/compiler/process.h"
#include "generators/compiler/toolchain.h"

namespace widen {
namespace {

namespace fs = std::filesystem;
using Job = std::function<void()>;

// Holds the runtime's sources, and the runtime compiled for the host's family.
fs::path data_folder() {
  fs::path folder = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "share/widen";
  if (fs::exists(folder / "runtime/catalogue.txt")) return folder;
  throw std::runtime_error("Widen's runtime is missing from " + folder.string() +
                           "; keep that folder beside the one that holds this program");
}

void run_jobs(const std::vector<Job> &jobs) {
  std::atomic<size_t> next{0};
  const auto work = [&] {
    try {
      for (size_t index = next++; index < jobs.size(); index = next++) jobs[index]();
    } catch (...) {
      next = jobs.size();
      throw;
    }
  };
  std::vector<std::future<void>> workers(
      std::clamp<size_t>(std::thread::hardware_concurrency(), 1, jobs.size()));
  for (auto &worker : workers) worker = std::async(std::launch::async, work);
  for (auto &worker : workers) worker.get();
}

// Compiles the glue, the pipelines and, unless it is there already, the runtime.
std::vector<std::string> compile_objects(const std::string &family, const std::string &glue,
                                         const std::vector<PipelineId> &pipelines,
                                         const fs::path &work) {
  const fs::path data = data_folder();
  std::vector<std::string> options = {"-std=c++17", "-pipe", "-I", data, "-c"};
  std::istringstream lines(read_text_file(data / "runtime/compile_options.txt"));
  for (std::string option; lines >> option;) options.push_back(option);

  std::vector<std::string> objects;
  std::vector<Job> jobs;
  const auto next_object = [&] {
    return objects.emplace_back(work / (std::to_string(objects.size()) + ".o"));
  };
  const auto add_source = [&](const fs::path &source) {
    std::vector<std::string> arguments = options;
    arguments.insert(arguments.end(), {source, "-o", next_object()});
    jobs.emplace_back([=] { run_family_tool(family, "g++", arguments); });
  };
  write_text_file(work / "glue.cpp", glue);
  add_source(work / "glue.cpp");
  for (const PipelineId &id : pipelines) {
    jobs.emplace_back(
        [id, family, object = next_object()] { compile_pipeline(id, family, object); });
  }
  const fs::path compiled_runtime = data / family / "libwiden_runtime.a";
  if (fs::exists(compiled_runtime)) {
    objects.push_back(compiled_runtime);
  } else {
    const bool has_gpu = std::any_of(pipelines.begin(), pipelines.end(),
                                     [](const PipelineId &id) { return is_gpu(id.target); });
    for (const fs::path &entry : fs::recursive_directory_iterator(data / "runtime")) {
      const bool needed =
          has_gpu || (entry.parent_path().filename() != "gpu" && entry.stem() != "gpu");
      if (needed && entry.extension() == ".cpp" && entry.stem() != "catalogue_api")
        add_source(entry);
    }
  }
  run_jobs(jobs);
  return objects;
}

void make_folder(const fs::path &folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw std::runtime_error("cannot make the folder " + folder.string() + ": " + error.message());
}

}  // namespace

void write_library(const std::string &name, const std::vector<NamedSpec> &kernels,
                   const std::vector<widen_target> &targets, const fs::path &folder,
                   const std::vector<TunedSpec> &tuned) {
  const std::vector<CFunction> functions = c_functions(name, kernels);
  const std::string family = family_of(targets);
  if (fs::exists(folder) && !fs::is_directory(folder)) {
    throw std::invalid_argument(folder.string() + " is not a folder");
  }
  for (const std::string &file : {"lib" + name + ".a", name + ".h"}) {
    if (fs::is_directory(folder / file))
      throw std::runtime_error("cannot write " + (folder / file).string() + ": it is a folder");
  }
  refuse_standard_names(family, functions);
  std::vector<Spec> specs(kernels.size());
  std::transform(kernels.begin(), kernels.end(), specs.begin(),
                 [](const NamedSpec &kernel) { return kernel.spec; });
  for (const Spec &spec : specs) {
    for (const widen_target target : targets) require_gpu_code(spec, target);
  }
  // These are weak, so the libraries in a program share one copy.
  std::vector<std::string> exported = {"widen_context_create", "widen_context_destroy",
                                       "widen_shared_parallel_for"};
  if (std::count(targets.begin(), targets.end(), WIDEN_TARGET_VULKAN) != 0) {
    exported.insert(exported.end(),
                    {"widen_shared_vulkan", "widen_vulkan_allocate", "widen_vulkan_release",
                     "widen_vulkan_upload", "widen_vulkan_download"});
  }
  for (const CFunction &function : functions) exported.push_back(function.name);

  const TemporaryFolder work;
  const fs::path object = work.path() / (name + ".o");
  const fs::path archive = work.path() / ("lib" + name + ".a");
  const std::string glue = kernel_table_source(specs, targets, tuned) + c_definitions(functions);
  seal_objects(family,
               compile_objects(family, glue, pipelines_of(specs, targets, tuned), work.path()),
               exported, object);
  run_family_tool(family, "ar", {"rcsD", archive, object});
  const std::string types = read_text_file(data_folder() / "runtime/include/widen_types.h");
  make_folder(folder);
  replace_files({{folder / archive.filename(), {read_text_file(archive)}},
                 {folder / (name + ".h"), {c_header(name, functions, targets, types)}}});
}

}  // namespace widen
