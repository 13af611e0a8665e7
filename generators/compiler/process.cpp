#include "generators/compiler/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "generators/compiler/descriptor.h"

namespace widen {
namespace {

[[noreturn]] void fail_with_errno(const std::string &what) {
  throw std::system_error(errno, std::generic_category(), what);
}

std::string drain(int descriptor) {
  std::string text;
  char chunk[4096];
  for (ssize_t got = 0; (got = read(descriptor, chunk, sizeof(chunk))) != 0;) {
    if (got > 0) text.append(chunk, got);
    if (got < 0 && errno != EINTR) break;
  }
  close(descriptor);
  return text;
}

std::filesystem::path temporary_root() {
  std::error_code error;
  std::filesystem::path root = std::filesystem::temp_directory_path(error);
  if (!error) return root;
  throw std::runtime_error("no place for temporary files: " + error.message() +
                           "; set TMPDIR to a folder");
}

}  // namespace

std::string run_tool(const std::vector<std::string> &command, const std::string &package) {
  std::vector<char *> argv;
  argv.reserve(command.size() + 1);
  for (const std::string &word : command) argv.push_back(const_cast<char *>(word.c_str()));
  argv.push_back(nullptr);

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_with_errno("cannot run " + command[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  // In a group of its own, a compiler can be stopped together with all that it has started.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  Leftover child;
  int refusal = 0;
  {
    const Uninterrupted uninterrupted;
    posix_spawnattr_setsigmask(&attributes, &uninterrupted.usual_mask());
    refusal =
        posix_spawnp(&child.process_group, argv[0], &actions, &attributes, argv.data(), environ);
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output = drain(ends[0]);
  if (refusal != 0) {
    throw std::runtime_error("cannot run " + command[0] + ": " + strerror(refusal) +
                             "; install the package " + package);
  }
  int status = 0;
  while (waitpid(child.process_group, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return output;
  // A linker that finds the disk full does not say which.
  const auto flag = std::find(command.begin(), command.end() - 1, "-o");
  const std::string written = flag + 1 != command.end() ? " to make " + flag[1] : "";
  throw ToolFailure(command[0] + " failed" + written + ":\n" + output);
}

std::string read_text_file(const std::filesystem::path &path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail_with_errno("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void write_text_file(const std::filesystem::path &path, const std::string &text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) fail_with_errno("cannot write " + path.string());
}

std::string written_by(const std::function<void(const std::string &path)> &write) {
  const Descriptor memory(memfd_create("widen", MFD_CLOEXEC));
  const std::string name = "/proc/self/fd/" + std::to_string(memory.number());
  write(name);
  return read_text_file(name);
}

TemporaryFolder::TemporaryFolder() : TemporaryFolder(temporary_root()) {}

TemporaryFolder::TemporaryFolder(const std::filesystem::path &parent)
    : name_(std::filesystem::absolute(parent / ".widen-XXXXXX")) {
  {
    const Uninterrupted uninterrupted;
    leftover_.folder = mkdtemp(name_.data());
  }
  if (leftover_.folder == nullptr) fail_with_errno("cannot write in " + parent.string());
  // A umask such as 177 would shut out the owner.
  std::error_code ignored;
  std::filesystem::permissions(name_, std::filesystem::perms::owner_all,
                               std::filesystem::perm_options::add, ignored);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(name_, ignored);
}

}  // namespace widen
