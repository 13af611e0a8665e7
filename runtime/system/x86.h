#pragma once

#if defined(__x86_64__)

#include <cpuid.h>

#include "runtime/system/system.h"

namespace widen::os {

inline X86Report ask_x86_cpu() {
  X86Report report{};
  uint32_t last_subleaf = 0;
  uint32_t unused[3];
  __get_cpuid(1, &unused[0], &unused[1], &report.leaf1_ecx, &unused[2]);
  __get_cpuid_count(7, 0, &last_subleaf, &report.leaf7_ebx, &report.leaf7_ecx, &unused[0]);
  if (last_subleaf >= 1) {
    __get_cpuid_count(7, 1, &report.leaf7_1_eax, &unused[0], &unused[1], &unused[2]);
  }
  __get_cpuid(0x80000001, &unused[0], &unused[1], &report.extended1_ecx, &unused[2]);
  if ((report.leaf1_ecx & bit_OSXSAVE) != 0) {  // without it, xgetbv faults
    uint32_t low = 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(unused[0]) : "c"(0));
    report.xcr0 = low;
  }
  return report;
}

}  // namespace widen::os

#endif
