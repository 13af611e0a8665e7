#include "apps/tune/gpu_name.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <new>
#include <stdexcept>
#include <system_error>

#include "runtime/core/gpu_calls.h"

namespace widen::tune {

std::string gpu_name(widen_target target) {
  struct Answer {
    widen_status status = WIDEN_DEVICE_ERROR;
    widen_error lack{"a driver that does not crash"};
    Text name;
  };
  void *page =
      mmap(nullptr, sizeof(Answer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Answer *shared = page != MAP_FAILED ? new (page) Answer : nullptr;
  const pid_t child = shared != nullptr ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (child == 0) {
    shared->status = gpu::calls_of(target)->probe(&shared->lack, &shared->name);
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  const Answer answer = *shared;
  munmap(page, sizeof(Answer));
  if (answer.status == WIDEN_OK) return answer.name.c_str();
  throw std::invalid_argument(std::string("target ") + target_info(target).name +
                              " is not available here: it needs " + answer.lack.message);
}

}  // namespace widen::tune
