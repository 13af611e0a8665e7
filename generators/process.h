// Running the system's tools, and the folders that they work in.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace widen {

// Runs a program without a shell, and returns what it printed on both streams. Throws
// std::runtime_error if it fails, or if it is missing, in which case the message names `package`.
std::string run_tool(const std::vector<std::string> &command, const std::string &package);

// Both throw std::runtime_error, which names the path and the cause.
std::string read_text_file(const std::filesystem::path &path);
void write_text_file(const std::filesystem::path &path, const std::string &text);

// A fresh folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();  // in TMPDIR
  explicit TemporaryFolder(const std::filesystem::path &parent);
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  // Absolute, so that no tool takes it for an option.
  const std::filesystem::path &path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace widen
