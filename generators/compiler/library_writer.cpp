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
#include "generators/compiler/source_folder.h"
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
      std::min<size_t>(std::max(std::thread::hardware_concurrency(), 1U), jobs.size()));
  for (auto &worker : workers) worker = std::async(std::launch::async, work);
  for (auto &worker : workers) worker.get();
}

// Compiles the glue and, unless it is there already, the runtime. `jobs` fill library.objects.
Files linux_archive(const SourceLibrary &library, const std::vector<CFunction> &functions,
                    std::vector<Job> jobs) {
  const std::string &family = library.destination.family;
  const fs::path data = data_folder();
  std::vector<std::string> options = {"-std=c++17", "-pipe", "-I", data, "-c"};
  std::istringstream lines(read_text_file(data / "runtime/compile_options.txt"));
  for (std::string option; lines >> option;) options.push_back(option);

  const TemporaryFolder work;
  std::vector<fs::path> sources = {work.path() / "glue.cpp"};
  write_text_file(sources[0], library.glue);
  const fs::path compiled_runtime = data / family / "libwiden_runtime.a";
  const bool is_compiled = fs::exists(compiled_runtime);
  if (!is_compiled) {
    for (const fs::path &source : runtime_sources(library, data)) sources.push_back(data / source);
  }
  std::vector<std::string> objects;
  const auto next_object = [&] {
    return objects.emplace_back(work.path() / (std::to_string(objects.size()) + ".o"));
  };
  for (const fs::path &source : sources) {
    std::vector<std::string> arguments = options;
    arguments.insert(arguments.end(), {source, "-o", next_object()});
    jobs.insert(jobs.begin(), [=] { run_family_tool(family, "g++", arguments); });
  }
  run_jobs(jobs);
  for (const std::string &object : library.objects) write_text_file(next_object(), object);
  if (is_compiled) objects.push_back(compiled_runtime);

  // These are weak, so the libraries in a program share one copy.
  std::vector<std::string> exported = {"widen_context_create", "widen_context_destroy",
                                       "widen_shared_parallel_for"};
  if (library.targets.back() == WIDEN_TARGET_VULKAN) {
    exported.insert(exported.end(),
                    {"widen_shared_vulkan", "widen_vulkan_allocate", "widen_vulkan_release",
                     "widen_vulkan_upload", "widen_vulkan_download"});
  }
  for (const CFunction &function : functions) exported.push_back(function.name);
  const fs::path object = work.path() / (library.name + ".o");
  const fs::path archive = work.path() / ("lib" + library.name + ".a");
  seal_objects(family, objects, exported, object);
  run_family_tool(family, "ar", {"rcsD", archive, object});
  return {{archive.filename(), read_text_file(archive)}};
}

void make_folder(const fs::path &folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw std::runtime_error("cannot make the folder " + folder.string() + ": " + error.message());
}

// With `keeps_equal`, a file that would not change keeps its time, and so is not compiled again.
void write_files(const Files &files, const fs::path &folder, bool keeps_equal) {
  std::vector<OutputFile> outputs;
  for (const auto &[name, bytes] : files) {
    const fs::path path = folder / name;
    if (keeps_equal && fs::is_regular_file(path) && read_text_file(path) == bytes) continue;
    make_folder(path.parent_path());
    outputs.push_back({path, {bytes}});
  }
  replace_files(outputs);
}

}  // namespace

void write_library(const std::string &name, const std::vector<NamedSpec> &kernels,
                   const std::vector<widen_target> &targets, const TargetSystem &system,
                   const fs::path &folder, const std::vector<TunedSpec> &tuned) {
  const std::vector<CFunction> functions = c_functions(name, kernels);
  require_targets(system, targets);
  SourceLibrary library{name, {family_of(targets, system.usual_family), &system}, {}, targets, {},
                        {}};
  Destination &to = library.destination;
  if (fs::exists(folder) && !fs::is_directory(folder)) {
    throw std::invalid_argument(folder.string() + " is not a folder");
  }
  for (const std::string &file : {"lib" + name + ".a", name + ".h"}) {
    if (fs::is_directory(folder / file))
      throw std::runtime_error("cannot write " + (folder / file).string() + ": it is a folder");
  }
  if (!to.is_linux()) {
    require_own_folder(name, folder);
    to.suffix = "_in_" + name;
  }
  refuse_standard_names(to.is_linux() ? to.family : kHostFamily, functions);
  for (const NamedSpec &kernel : kernels) {
    library.specs.push_back(kernel.spec);
    for (const widen_target target : targets) require_gpu_code(kernel.spec, target);
  }

  library.glue =
      kernel_table_source(library.specs, targets, tuned, to) + c_definitions(functions, to);
  const std::vector<PipelineId> pipelines = pipelines_of(library.specs, targets, tuned);
  library.objects.resize(pipelines.size());
  std::vector<Job> jobs(pipelines.size());
  for (size_t at = 0; at < jobs.size(); ++at)
    jobs[at] = [&, at] { library.objects[at] = compile_pipeline(pipelines[at], to); };
  if (!to.is_linux()) run_jobs(jobs);
  Files files = to.is_linux() ? linux_archive(library, functions, jobs)
                              : source_folder(library, data_folder());
  const std::string types = read_text_file(data_folder() / "runtime/include/widen_types.h");
  files[name + ".h"] = c_header(name, functions, targets, to, types);
  write_files(files, folder, !to.is_linux());
}

}  // namespace widen
