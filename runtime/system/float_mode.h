// The contract's floating-point environment: round to nearest even, keep subnormals, never trap.
#pragma once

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
#if defined(_WIN32)
    // MinGW's nearbyint and ldexp, which the reference calls, round as the x87 does.
    const uint16_t x87_default = 0x37F;
    __asm__ volatile("fnstcw %0\n\tfldcw %1" : "=m"(x87_saved_) : "m"(x87_default) : "memory");
#endif
  }
  ~ContractFloatMode() {
    write(saved_);
#if defined(_WIN32)
    __asm__ volatile("fnclex\n\tfldcw %0" : : "m"(x87_saved_) : "memory");
#endif
  }

 private:
  static void write(uint32_t value) {
    __asm__ volatile("ldmxcsr %0" : : "m"(value) : "memory");
  }
  uint32_t saved_ = 0;
#if defined(_WIN32)
  uint16_t x87_saved_ = 0;
#endif
#else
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
#endif
};

}  // namespace widen
