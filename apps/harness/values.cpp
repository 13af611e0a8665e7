#include "apps/harness/values.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "runtime/reference/convert.h"

namespace widen::harness {
namespace {

uint64_t sign_bit(const TypeInfo &type) {
  return uint64_t{1} << (type.storage_bits - 1);
}

// Any sign and fraction. The padding of tf32 is random too, since it is rounded on load.
uint64_t float_with_exponent(const TypeInfo &type, int64_t exponent_field, Random &random) {
  const int shift = type.fraction_bits() + type.padding_bits();
  const uint64_t rest = random.bits() & (sign_bit(type) | ((uint64_t{1} << shift) - 1));
  return rest | static_cast<uint64_t>(exponent_field) << shift;
}

uint64_t draw_float(const TypeInfo &type, Values values, Random &random) {
  const int64_t bias = type.exponent_bias();
  switch (values) {
    case Values::kTiny: {
      const int64_t low = std::max<int64_t>(0, (bias - type.fraction_bits()) / 2 - 3);
      return float_with_exponent(type, random.one_in(8) ? 0 : random.between(low, bias / 2),
                                 random);
    }
    case Values::kExtreme: return float_with_exponent(type, random.between(0, 2 * bias), random);
    case Values::kAnyBits: return random.bits();
    default: return float_with_exponent(type, bias + random.between(-3, 1), random);
  }
}

uint64_t draw_integer(const TypeInfo &type, Values values, Random &random) {
  const auto bits = static_cast<int64_t>(random.bits());
  switch (values) {
    case Values::kTiny: return bits & 1;
    case Values::kExtreme: return (bits & 1) != 0 ? type.lowest() : type.highest();
    case Values::kAnyBits: return bits >> random.between(64 - type.value_bits, 63);
    default: return bits >> 48;
  }
}

uint64_t draw_special(const TypeInfo &type, Random &random) {
  if (!type.is_float()) return random.pick<int64_t>({type.lowest(), type.highest(), 0, -1});
  const uint64_t code = random.pick<uint64_t>(
      {type.nan_code(), type.infinity_code(), type.infinity_code(), type.largest_code(), 0, 1});
  return code << type.padding_bits() | (random.bits() & sign_bit(type));
}

}  // namespace

void fill(const Tensor &tensor, Values values, Random &random) {
  const TypeInfo &type = info(tensor.type());
  for (char *element : tensor.elements()) {
    if (values == Values::kSmall) {
      reference::store_integer(type.type, random.between(-3, 3), element);
    } else {
      const auto draw = type.is_float() ? draw_float : draw_integer;
      store_bits(type.type, draw(type, values, random), element);
    }
  }
}

void add_specials(const Tensor &tensor, Random &random) {
  const std::vector<char *> elements = tensor.elements();
  if (elements.empty()) return;
  for (int64_t count = random.between(1, 3); count > 0; --count) {
    // Tails that repeat or pad the last element are where a special value leaks.
    char *element = random.one_in(4) ? elements.back() : random.pick(elements);
    store_bits(tensor.type(), draw_special(info(tensor.type()), random), element);
  }
}

Tensor ordinary(widen_type type, const Shape &shape) {
  if (type == WIDEN_NO_TYPE) return {};
  double elements = 1;
  for (const int64_t extent : shape) elements *= static_cast<double>(extent);
  if (elements > 0x1p30)
    throw std::invalid_argument(
        "a timed tensor may have up to 2^30 elements; give a smaller shape");
  static Random random(1);  // which goes on, so that A and B differ
  Tensor tensor(type, shape);
  // Drawing each element of a large tensor would take seconds, so a prime number of them repeats.
  const Tensor pattern(type, {std::min<int64_t>(element_count(shape), 262139)});
  fill(pattern, Values::kOrdinary, random);
  const GuardedMemory &from = pattern.memory();
  const GuardedMemory &to = tensor.memory();
  for (size_t done = 0; done < to.size(); done += from.size()) {
    std::copy_n(from.data(), std::min(from.size(), to.size() - done), to.data() + done);
  }
  return tensor;
}

uint64_t load_bits(widen_type type, const void *element) {
  uint64_t bits = 0;
  memcpy(&bits, element, info(type).bytes());
  return bits;
}

void store_bits(widen_type type, uint64_t bits, void *element) {
  memcpy(element, &bits, info(type).bytes());
}

}  // namespace widen::harness
