// Rewritings of lowered GPU kernels that both targets need.
#pragma once

#include "Halide.h"

namespace widen::gpu {

// A Func that a whole block computes in MemoryType::Register must have the threads as its outer
// storage axes. Halide gives each thread a copy of all of it, which then lands in memory. This
// leaves each thread its own part. It also drops atomic(), which only permits a dot instruction.
Halide::Internal::Stmt keep_own_registers(const Halide::Internal::Stmt &kernel);

// Software pipelining. `load` names a pure call that gives a u32. Where a Func that is computed in
// a loop makes such calls outside any loop of its own, they move one turn of that loop earlier,
// into registers. So they are in flight while the turn before does its work.
Halide::Internal::Stmt fetch_ahead(const Halide::Internal::Stmt &kernel, const std::string &load);

inline std::string bytes_of(const Halide::Buffer<> &buffer) {
  return {static_cast<const char *>(buffer.data()), buffer.size_in_bytes()};
}

}  // namespace widen::gpu
