// Running the system's tools, and the folders that they work in. Neither outlasts the program.
#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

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
  explicit TemporaryFolder(const std::filesystem::path &parent = {});  // by default TMPDIR
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  // Absolute, so that no tool takes it for an option.
  std::filesystem::path path() const { return name_; }

 private:
  std::string name_;
};

// From now on SIGHUP, SIGINT, SIGTERM and exit() first end the tools and remove the folders. A
// program calls this before it starts a thread; a library leaves signals to its host.
void clear_leftovers_when_stopped();
// Such a signal waits for as long as this lock is held.
std::unique_lock<std::mutex> uninterrupted();
// After the first call such a signal is only noted. Returns it, or 0 if none has come.
int take_stop_signal();

}  // namespace widen
