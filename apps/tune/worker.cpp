#include "apps/tune/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <system_error>

#include "generators/compiler/descriptor.h"
#include "runtime/core/gpu_calls.h"

namespace widen::tune {
namespace {

struct Request {
  Schedule tuning;
  Effort effort;
};

// The child is silent, and ends with this process. Ctrl-C, which reaches it too, stays blocked, and
// so does not count as a candidate's crash.
pid_t start_child(const std::function<void()> &work) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  const int nowhere = open("/dev/null", O_WRONLY);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  if (getppid() == parent) [&]() noexcept { work(); }();
  _exit(0);
}

}  // namespace

struct Worker::Reply {
  Outcome outcome = Outcome::kTimed;
  Measurement measurement{};
  Text message{};
  bool refused = false;  // the job is at fault, and not a kernel
};

std::string gpu_name(widen_target target) {
  const std::string answer = written_by([&](const std::string &file) {
    const auto probe = [&] {
      widen_error lack{};
      Text name;
      const bool works = gpu::calls_of(target)->probe(&lack, &name) == WIDEN_OK;
      write_text_file(file, works ? "+" + std::string(name.c_str()) : lack.message);
    };
    waitpid(start_child(probe), nullptr, 0);
  });
  if (answer[0] == '+') return answer.substr(1);
  throw std::invalid_argument(std::string("target ") + target_info(target).name +
                              " is not available here: it needs " +
                              (answer.empty() ? "a driver that does not crash" : answer));
}

void Worker::serve(int socket) const {
  setenv("TMPDIR", folder_.path().c_str(), 1);
  std::optional<Testbed> testbed;
  // The first reply is about the default, and comes unasked.
  Request request{{}, {1, 0, 0}};
  do {
    Reply reply;
    try {
      if (testbed) {
        reply.message.add("%s", testbed->check(request.tuning).c_str());
      } else {
        testbed.emplace(job_);
      }
      if (reply.message.empty()) reply.measurement = testbed->time(request.tuning, request.effort);
      if (!reply.message.empty()) reply.outcome = Outcome::kWrongBits;
    } catch (const std::exception &error) {
      const bool refused = dynamic_cast<const std::invalid_argument *>(&error) != nullptr;
      reply = {Outcome::kFailed, {}, Text().add("%s", error.what()), refused};
    }
    send(socket, &reply, sizeof(reply), MSG_NOSIGNAL);
  } while (recv(socket, &request, sizeof(request), 0) == sizeof(request));
}

bool Worker::start(double deadline) {
  if (process_ != 0) return true;
  const double begin = now();
  int ends[2];
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
  process_ = start_child([&] { serve(ends[1]); });
  close(ends[1]);
  socket_ = ends[0];

  const Reply reply = receive(deadline);
  if (reply.outcome == Outcome::kTimedOut) return false;
  const std::string cause = "cannot tune " + job_.text() + ": " + reply.message.c_str();
  if (reply.refused) throw std::invalid_argument(cause);
  if (reply.outcome != Outcome::kTimed) throw std::runtime_error(cause);
  start_seconds_ = now() - begin;
  call_seconds_ = reply.measurement.seconds;
  return true;
}

Trial Worker::run(const Candidate &candidate, const Effort &effort, double deadline) {
  const Request request{resolve(candidate, job_), effort};
  send(socket_, &request, sizeof(request), MSG_NOSIGNAL);
  const Reply reply = receive(deadline);
  // After a fault, a GPU's driver fails every later call of the process.
  if (reply.outcome == Outcome::kFailed && is_gpu(job_.target)) stop();
  return {candidate, reply.outcome, reply.measurement, reply.message.c_str()};
}

Worker::Reply Worker::receive(double deadline) {
  constexpr double kLongestNap = 0.2;
  const double begin = now();
  pollfd ready{socket_, POLLIN, 0};
  while (true) {
    const double nap = std::clamp(deadline - now(), 0.0, kLongestNap);
    if (const int signal = take_stop_signal()) throw Interrupted{signal};
    const double asleep = now();
    if (poll(&ready, 1, static_cast<int>(nap * 1000) + 1) > 0) break;
    // A run that was suspended, as by Ctrl-Z, has not hung.
    if (now() - asleep > nap + 1) deadline += now() - asleep;
    if (now() < deadline) continue;
    stop();
    const double given = now() - begin;
    return {Outcome::kTimedOut, {given, 0, 0}, Text().add("no result after %.1f s", given)};
  }
  Reply reply;
  if (recv(socket_, &reply, sizeof(reply), 0) == sizeof(reply)) return reply;
  const int status = stop();
  const char *cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exited";
  return {Outcome::kCrashed, {}, Text().add("the worker process ended: %s", cause)};
}

int Worker::stop() {
  if (process_ == 0) return 0;
  kill(process_, SIGKILL);
  int status = 0;
  waitpid(process_, &status, 0);
  close(socket_);
  process_ = 0;
  return status;
}

}  // namespace widen::tune
