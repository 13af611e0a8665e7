// Running the system's tools, and the folders that they work in.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "generators/compiler/leftovers.h"

namespace widen {

// A program ran, and did not succeed.
struct ToolFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Runs a program without a shell, and returns what it printed on both streams. If it is missing,
// this throws a std::runtime_error that names `package`.
std::string run_tool(const std::vector<std::string> &command, const std::string &package);

// Both throw std::runtime_error, which names the path and the cause.
std::string read_text_file(const std::filesystem::path &path);
void write_text_file(const std::filesystem::path &path, const std::string &text);

// What `write` puts in a file, which lies in memory. LLVM would end the process on a full disk.
std::string written_by(const std::function<void(const std::string &path)> &write);

// A fresh folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();  // in TMPDIR
  explicit TemporaryFolder(const std::filesystem::path &parent);
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  // Absolute, so that no tool takes it for an option.
  std::filesystem::path path() const { return name_; }

 private:
  std::string name_;
  Leftover leftover_;
};

}  // namespace widen
