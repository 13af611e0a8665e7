// One .entry of a PTX module, ready to run.
#pragma once

#include "tests/gpu/stand_in/block.h"

namespace widen::ptx {

struct Instruction {
  enum { kPlain, kBranch, kBarrier, kReturn } kind = kPlain;
  std::string text;
  Action action;
  // Of a branch. It is taken if there is no guard, or the guard differs from `negated`.
  std::string label;
  int guard = -1;
  bool negated = false;
};

struct Kernel {
  // Throws std::runtime_error for what it does not know.
  explicit Kernel(const char *entry);

  std::vector<std::pair<std::string, int>> parameters;  // their names and bytes
  std::vector<Instruction> instructions;
  std::map<std::string, size_t> labels;
  // Of every register, parameter and constant.
  std::map<std::string, int> slots;
  std::map<int, uint64_t> constants;

 private:
  int slot_of(const std::string &name);
  std::vector<int> slots_of(const std::string &operand);
  void add(const std::string &text);
};

}  // namespace widen::ptx
