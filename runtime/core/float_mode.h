// The contract's floating-point environment: round to nearest even, keep subnormals, never trap.
#pragma once

#include <cfenv>
#include <cstdint>

namespace widen {

// Sets that environment on this thread, and gives the caller's back, sticky flags included.
class ContractFloatMode {
 public:
  ContractFloatMode(const ContractFloatMode &) = delete;
  ContractFloatMode &operator=(const ContractFloatMode &) = delete;

#if defined(__x86_64__)
  ContractFloatMode() {
    constexpr uint32_t kDefault = 0x1F80;
    constexpr uint32_t kStickyFlags = 0x3F;
    __asm__ volatile("stmxcsr %0" : "=m"(saved_) : : "memory");
    if ((saved_ & ~kStickyFlags) != kDefault) write(kDefault);
  }
  ~ContractFloatMode() {
    write(saved_);
  }

 private:
  static void write(uint32_t value) {
    __asm__ volatile("ldmxcsr %0" : : "m"(value) : "memory");
  }
  uint32_t saved_ = 0;
#elif defined(__aarch64__)
  // fesetenv would leave the bits that select another f16 format.
  ContractFloatMode() {
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control_), "=r"(status_) : : "memory");
    if (control_ != 0) write(0);
  }
  ~ContractFloatMode() {
    if (control_ != 0) write(control_);
    __asm__ volatile("msr fpsr, %0" : : "r"(status_) : "memory");
  }

 private:
  static void write(uint64_t value) {
    __asm__ volatile("msr fpcr, %0" : : "r"(value) : "memory");
  }
  uint64_t control_ = 0;
  uint64_t status_ = 0;
#else
  ContractFloatMode() {
    fegetenv(&saved_);
    fesetenv(FE_DFL_ENV);
  }
  ~ContractFloatMode() {
    fesetenv(&saved_);
  }

 private:
  fenv_t saved_{};
#endif
};

}  // namespace widen
