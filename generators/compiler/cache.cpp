// An entry is a file: its whole key, a hash of its bytes, and those bytes. It takes its name only
// when it is whole, so readers and writers need no lock.
#include "generators/compiler/cache.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "Halide.h"
#include "generators/compiler/output_files.h"
#include "generators/compiler/process.h"

namespace widen {

namespace {

// Empty if there is none. Its code will be run, so it must be this user's alone to write.
std::filesystem::path cache_folder() {
  const auto variable = [](const char *name) {
    return std::filesystem::path(getenv(name) != nullptr ? getenv(name) : "");
  };
  std::filesystem::path folder = variable("WIDEN_CACHE_DIR");
  if (folder == "off") return {};
  if (folder.empty() && variable("XDG_CACHE_HOME").is_absolute())
    folder = variable("XDG_CACHE_HOME") / "widen";
  if (folder.empty() && variable("HOME").is_absolute()) folder = variable("HOME") / ".cache/widen";
  if (!folder.has_filename()) folder = folder.parent_path();
  std::error_code unknown;
  std::filesystem::create_directories(folder.parent_path(), unknown);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  const bool is_own = stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
                      (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_own ? folder : "";
}

std::string hash_of(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

std::string halide_identity() {
  Dl_info halide{};
  dladdr(reinterpret_cast<void *>(&Halide::load_plugin), &halide);
  // A library's first page holds its build ID, and the sizes of its segments.
  std::string identity = hash_of({static_cast<const char *>(halide.dli_fbase), 4096}) + "\n";
  std::set<std::string> settings;
  for (char **setting = environ; *setting != nullptr; ++setting) {
    if (strncmp(*setting, "HL_", 3) == 0) settings.insert(*setting);
  }
  for (const std::string &setting : settings) identity += setting + "\n";
  return identity;
}

}  // namespace

std::string cached(const std::string &key, const std::function<std::string()> &make) {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) return make();
  const std::string whole_key = halide_identity() + key + "\n";
  const std::filesystem::path path = folder / hash_of(whole_key);
  const auto head_of = [&](std::string_view bytes) { return whole_key + hash_of(bytes) + "\n"; };
  try {
    const std::string entry = read_text_file(path);
    std::string bytes = entry.substr(entry.find('\n', whole_key.size()) + 1);
    if (entry == head_of(bytes) + bytes) return bytes;
  } catch (const std::system_error &) {
    // It has not been made yet.
  }
  std::string bytes = make();
  try {
    replace_files({{path, {head_of(bytes), bytes}}});
  } catch (const std::runtime_error &) {
    // The next run will make it again.
  }
  return bytes;
}

}  // namespace widen
