// The instructions that a whole warp runs together.
#include <stdexcept>

#include "tests/gpu/stand_in/block.h"
#include "tests/gpu/stand_in/fragments.h"

namespace widen::ptx {
namespace {

constexpr int kLanes = 32;
constexpr int kDepth = 32;

// The operands are D, A, B and C, and the types theirs.
void multiply_in_warp(const Statement &statement, Block &block, int first) {
  const auto byte = [&](int operand, int lane, int index) {
    const uint64_t word = block.slot(statement.operands[operand][index / 4])[first + lane];
    return static_cast<uint32_t>(statement.types[operand].read(word >> index % 4 * 8));
  };
  uint32_t a[16][kDepth];
  uint32_t b[8][kDepth];
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int index = 0; index < 16; ++index) {
      const Element at = element_of_a(lane, index);
      a[at.row][at.column] = byte(1, lane, index);
    }
    for (int index = 0; index < 8; ++index) {
      const Element at = element_of_b(lane, index);
      b[at.column][at.row] = byte(2, lane, index);
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    uint32_t sums[4];
    for (int index = 0; index < 4; ++index) {
      const Element at = element_of_sums(lane, index);
      sums[index] = block.slot(statement.operands[3][index])[first + lane];
      for (int k = 0; k < kDepth; ++k) sums[index] += a[at.row][k] * b[at.column][k];
    }
    for (int index = 0; index < 4; ++index)
      block.slot(statement.operands[0][index])[first + lane] = sums[index];
  }
}

}  // namespace

Action multiply_matrices(const Statement &statement) {
  const std::vector<std::string> known = {"sync", "aligned", "m16n8k32", "row", "col"};
  std::vector<size_t> sizes;
  for (const std::vector<int> &operand : statement.operands) sizes.push_back(operand.size());
  if (statement.modifiers != known || sizes != std::vector<size_t>{4, 4, 2, 4} ||
      statement.types.size() != 4 || statement.types[1].bits != 8 || statement.types[2].bits != 8) {
    throw std::runtime_error("an unknown instruction");
  }
  return [statement](Block &block) {
    for (size_t at = 0; at < block.active.size(); at += kLanes) {
      const int first = block.active[at];
      if (first % kLanes != 0 || at + kLanes > block.active.size() ||
          block.active[at + kLanes - 1] != first + kLanes - 1) {
        throw std::runtime_error("an instruction that only part of a warp reaches");
      }
      multiply_in_warp(statement, block, first);
    }
  };
}

}  // namespace widen::ptx
