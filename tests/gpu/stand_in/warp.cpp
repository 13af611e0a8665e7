// The instructions that a whole warp runs together.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "tests/gpu/stand_in/block.h"
#include "tests/gpu/stand_in/fragments.h"

namespace widen::ptx {
namespace {

constexpr int kLanes = 32;
constexpr int kLongest = 32;

// The kinds h and t are bf16 and tf32.
double number_in(Type type, uint64_t bits) {
  if (type.kind == 'f' && type.bits == 16) return from_half(bits);
  if (type.kind == 's' || type.kind == 'u')
    return static_cast<double>(static_cast<int64_t>(type.read(bits)));
  const uint32_t word = type.kind == 'h' ? bits << 16 : type.kind == 't' ? bits & ~0x1FFFU : bits;
  float value = 0;
  memcpy(&value, &word, sizeof(value));
  return value;
}

// The manual leaves this open. It is the worst that the bound allows for:
// the terms are lined up by the sums of their factors' exponents, and cut off at an f32's last
// place.
uint32_t truncated_sum(const double *a, const double *b, int depth, double sum,
                       int least_exponent) {
  const auto exponent = [](double value, int least) { return std::max(std::ilogb(value), least); };
  double plain = sum;
  for (int k = 0; k < depth; ++k) plain += a[k] * b[k];
  if (std::isfinite(plain)) {
    int top = exponent(sum, -126);
    for (int k = 0; k < depth; ++k) {
      if (a[k] * b[k] != 0)
        top = std::max(top, exponent(a[k], least_exponent) + exponent(b[k], least_exponent));
    }
    const double scale = std::ldexp(1, 23 - top);
    plain = std::trunc(sum * scale);
    for (int k = 0; k < depth; ++k) plain += std::trunc(a[k] * b[k] * scale);
    plain /= scale;
  }
  auto result = static_cast<float>(plain);
  if (std::isfinite(result) && std::abs(result) > std::abs(plain))
    result = std::nextafter(result, 0.0F);
  uint32_t bits = 0;
  memcpy(&bits, &result, sizeof(bits));
  return bits;
}

// The operands are D, A, B and C, and the types theirs.
void multiply_in_warp(const Statement &statement, Block &block, int first) {
  const std::vector<Type> &types = statement.types;
  const int each = 32 / types[1].bits;
  const auto number = [&](int operand, int lane, int index) {
    const uint64_t word = block.slot(statement.operands[operand][index / each])[first + lane];
    return number_in(types[operand], word >> index % each * types[operand].bits);
  };
  double a[16][kLongest];
  double b[8][kLongest];
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int index = 0; index < 4 * each; ++index) {
      const Element at = element_of_a(lane, index, each);
      a[at.row][at.column] = number(1, lane, index);
    }
    for (int index = 0; index < 2 * each; ++index) {
      const Element at = element_of_b(lane, index, each);
      b[at.column][at.row] = number(2, lane, index);
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    uint32_t sums[4];
    for (int index = 0; index < 4; ++index) {
      const Element at = element_of_sums(lane, index);
      const double sum =
          number_in(types[3], block.slot(statement.operands[3][index])[first + lane]);
      sums[index] = types[0].kind == 'f' ? truncated_sum(a[at.row], b[at.column], 8 * each, sum,
                                                         types[1].kind == 'f' ? -14 : -126)
                                         : static_cast<int64_t>(std::inner_product(
                                               a[at.row], a[at.row] + kLongest, b[at.column], sum));
    }
    for (int index = 0; index < 4; ++index)
      block.slot(statement.operands[0][index])[first + lane] = sums[index];
  }
}

}  // namespace

Action multiply_matrices(const Statement &statement) {
  std::vector<size_t> sizes;
  for (const std::vector<int> &operand : statement.operands) sizes.push_back(operand.size());
  const std::string shape = "m16n8k" + std::to_string(256 / statement.types.at(1).bits);
  if (statement.modifiers != std::vector<std::string>{"sync", "aligned", shape, "row", "col"} ||
      sizes != std::vector<size_t>{4, 4, 2, 4} || statement.types.size() != 4) {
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
