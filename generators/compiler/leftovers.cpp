// All that clear_all() calls is safe in a signal handler.
#include "generators/compiler/leftovers.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace widen {
namespace {

constexpr int kStopSignals[] = {SIGHUP, SIGINT, SIGTERM};

std::atomic_flag busy = ATOMIC_FLAG_INIT;
Leftover *listed = nullptr;

sigset_t stop_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : kStopSignals) sigaddset(&set, number);
  return set;
}

// Other threads may still be adding files, hence the further rounds.
void remove_tree(int parent, const char *name) {
  constexpr int kRounds = 100;
  if (unlinkat(parent, name, 0) == 0) return;
  for (int round = 0; round < kRounds; ++round) {
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno != ENOTEMPTY) return;
    const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    alignas(dirent64) char entries[2048];
    for (ssize_t bytes = 0; (bytes = getdents64(folder, entries, sizeof(entries))) > 0;) {
      for (ssize_t at = 0; at < bytes;) {
        const auto *entry = reinterpret_cast<const dirent64 *>(entries + at);
        at += entry->d_reclen;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
          remove_tree(folder, entry->d_name);
      }
    }
    close(folder);
  }
}

// The caller ends the process while it is still Uninterrupted. So any thread that misses its files
// waits, and reports nothing.
void clear_all() {
  for (const Leftover *each = listed; each != nullptr; each = each->next) {
    if (each->process_group != 0) kill(-each->process_group, SIGKILL);
  }
  for (const Leftover *each = listed; each != nullptr; each = each->next) {
    if (each->folder != nullptr) remove_tree(AT_FDCWD, each->folder);
  }
}

void on_signal(int number) {
  const Uninterrupted for_good;
  clear_all();
  std::signal(number, SIG_DFL);
  const sigset_t stops = stop_signals();
  for (const int other : kStopSignals) {
    if (other != number) std::signal(other, SIG_IGN);
  }
  raise(number);
  pthread_sigmask(SIG_UNBLOCK, &stops, nullptr);
  _exit(128 + number);  // the first process of a container cannot signal itself
}

// LLVM answers a write that fails, as past a limit on file sizes, by calling exit().
void on_early_exit() {
  const Uninterrupted for_good;
  for (const Leftover *each = listed; each != nullptr; each = each->next) {
    if (each->folder == nullptr) continue;
    fprintf(stderr, "widen: the compiler gave up while writing in %s\n", each->folder);
    clear_all();
    _exit(EXIT_FAILURE);
  }
}

}  // namespace

void clear_leftovers_when_stopped() {
  struct sigaction clearing {};
  clearing.sa_handler = on_signal;
  clearing.sa_mask = stop_signals();
  for (const int number : kStopSignals) {
    // As under nohup, an ignored signal stays so.
    struct sigaction earlier {};
    sigaction(number, nullptr, &earlier);
    if (earlier.sa_handler != SIG_IGN) sigaction(number, &clearing, nullptr);
  }
  std::atexit(on_early_exit);
}

void disown_leftovers() {
  listed = nullptr;
}

Uninterrupted::Uninterrupted() {
  const sigset_t stops = stop_signals();
  pthread_sigmask(SIG_BLOCK, &stops, &usual_mask_);
  while (busy.test_and_set()) poll(nullptr, 0, 1);
}

Uninterrupted::~Uninterrupted() {
  busy.clear();
  pthread_sigmask(SIG_SETMASK, &usual_mask_, nullptr);
}

Leftover::Leftover() {
  const Uninterrupted uninterrupted;
  next = listed;
  listed = this;
}

Leftover::~Leftover() {
  const Uninterrupted uninterrupted;
  Leftover **link = &listed;
  while (*link != this) link = &(*link)->next;
  *link = next;
}

}  // namespace widen
