#include "generators/compiler/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "generators/compiler/descriptor.h"

namespace widen {
namespace {

namespace fs = std::filesystem;

struct Leftovers {
  std::mutex mutex;
  std::set<pid_t> tools;
  std::set<std::string> folders;
};
Leftovers *leftovers = nullptr;  // never destroyed, since a signal may come during exit()

// A forked child must not clear away what is its parent's.
__attribute__((constructor)) void make_leftovers() {
  leftovers = new Leftovers;
  pthread_atfork(nullptr, nullptr, [] { leftovers = new Leftovers; });
}

std::atomic<bool> only_notes_signals{false};
std::atomic<int> noted_signal{0};

// The caller ends the process without unlocking, so a thread that misses its files reports nothing.
void clear_leftovers() {
  for (const pid_t tool : leftovers->tools) kill(-tool, SIGKILL);
  for (const std::string &folder : leftovers->folders) {
    // Other threads may still be adding files.
    std::error_code fault;
    for (int round = 0; round == 0 || (fault && round < 100); ++round)
      fs::remove_all(folder, fault);
  }
}

[[noreturn]] void await_stop(sigset_t stops) {
  int number = 0;
  while (sigwait(&stops, &number) == 0 && only_notes_signals) noted_signal = number;
  const auto for_good = uninterrupted();
  clear_leftovers();
  sigemptyset(&stops);
  sigaddset(&stops, number);
  pthread_sigmask(SIG_UNBLOCK, &stops, nullptr);
  raise(number);
  _exit(128 + number);  // the first process of a container cannot signal itself
}

// LLVM answers a write that fails, as past a limit on file sizes, by calling exit().
void on_early_exit() {
  const auto held = uninterrupted();
  if (leftovers->folders.empty()) return;
  fprintf(stderr, "widen: the compiler gave up while writing in %s\n",
          leftovers->folders.begin()->c_str());
  clear_leftovers();
  _exit(EXIT_FAILURE);
}

[[noreturn]] void fail_with_errno(const std::string &what) {
  throw std::system_error(errno, std::generic_category(), what);
}

// Returns 0 and sets `tool`, or an errno. In a group of its own, a compiler can be stopped together
// with all that it has started.
int spawn(std::vector<std::string> command, const std::string &log, pid_t &tool) {
  std::vector<char *> argv(command.size() + 1);
  for (size_t at = 0; at < command.size(); ++at) argv[at] = command[at].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  const auto held = uninterrupted();
  const int refusal = posix_spawnp(&tool, argv[0], &actions, &attributes, argv.data(), environ);
  if (refusal == 0) leftovers->tools.insert(tool);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return refusal;
}

}  // namespace

std::string run_tool(const std::vector<std::string> &command, const std::string &package) {
  int status = 0;
  std::string output = written_by([&](const std::string &log) {
    pid_t tool = 0;
    if (const int refusal = spawn(command, log, tool)) {
      throw std::runtime_error("cannot run " + command[0] + ": " + strerror(refusal) +
                               "; install the package " + package);
    }
    TEMP_FAILURE_RETRY(waitpid(tool, &status, 0));
    const auto held = uninterrupted();
    leftovers->tools.erase(tool);
  });
  if (status == 0) return output;
  // A linker that finds the disk full does not say which.
  const auto flag = std::find(command.begin(), command.end() - 1, "-o");
  const std::string written = flag + 1 != command.end() ? " to make " + flag[1] : "";
  throw ToolFailure(command[0] + " failed" + written + ":\n" + output);
}

std::string read_text_file(const fs::path &path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail_with_errno("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void write_text_file(const fs::path &path, const std::string &text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) fail_with_errno("cannot write " + path.string());
}

std::string written_by(const std::function<void(const std::string &path)> &write) {
  const Descriptor memory(memfd_create("widen", MFD_CLOEXEC));
  const std::string name = "/proc/self/fd/" + std::to_string(memory.number());
  write(name);
  return read_text_file(name);
}

TemporaryFolder::TemporaryFolder(const fs::path &parent) {
  std::error_code fault;
  const fs::path place = parent.empty() ? fs::temp_directory_path(fault) : parent;
  if (fault) throw std::system_error(fault, "no place for temporary files; set TMPDIR to a folder");
  name_ = fs::absolute(place / ".widen-XXXXXX");
  const auto held = uninterrupted();
  if (mkdtemp(name_.data()) == nullptr) fail_with_errno("cannot write in " + place.string());
  leftovers->folders.insert(name_);
  // A umask such as 177 would shut out the owner.
  fs::permissions(name_, fs::perms::owner_all, fs::perm_options::add, fault);
}

TemporaryFolder::~TemporaryFolder() {
  const auto held = uninterrupted();
  std::error_code ignored;
  fs::remove_all(name_, ignored);
  leftovers->folders.erase(name_);
}

// A thread takes the signals, since a handler could call next to nothing.
void clear_leftovers_when_stopped() {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
    // As under nohup, an ignored signal stays so.
    struct sigaction earlier {};
    sigaction(number, nullptr, &earlier);
    if (earlier.sa_handler != SIG_IGN) sigaddset(&stops, number);
  }
  std::atexit(on_early_exit);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  try {
    std::thread(await_stop, stops).detach();
  } catch (const std::system_error &) {
    pthread_sigmask(SIG_UNBLOCK, &stops, nullptr);  // the system allows no more threads
  }
}

std::unique_lock<std::mutex> uninterrupted() {
  return std::unique_lock(leftovers->mutex);
}

int take_stop_signal() {
  only_notes_signals = true;
  return noted_signal;
}

}  // namespace widen
