#include "apps/harness/values.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "runtime/reference/convert.h"
#include "runtime/tables/block_formats.h"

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

// Any codes and factors. Extreme ones are all alike, so that their products add up.
void draw_record(const BlockFormat &format, Values values, char *record, Random &random) {
  const bool alike = values == Values::kExtreme && random.one_in(2);
  const int extreme = random.pick({0, 0x7F, 0x80, 0xFF, 0x77});
  std::generate_n(record, info(format.type).bytes(),
                  [&] { return static_cast<char>(alike ? extreme : random.bits()); });
  if (format.scales == Scales::kPowerOfTwo) {
    if (values == Values::kTiny) *record = static_cast<char>(random.between(0, 3));
    if (values <= Values::kSmall) *record = static_cast<char>(random.between(122, 128));
    return;
  }
  for (int64_t half = 0; half < (format.has_offset() ? 2 : 1); ++half) {
    store_bits(WIDEN_F16, draw_float(info(WIDEN_F16), values, random),
               record + format.scale_at + 2 * half);
  }
}

}  // namespace

void fill(const Tensor &tensor, Values values, Random &random) {
  const TypeInfo &type = info(tensor.type());
  for (char *element : tensor.elements()) {
    if (type.is_block()) {
      draw_record(block_format(type.type), values, element, random);
    } else if (values == Values::kSmall) {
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
    // Of a record, it is the scale.
    const widen_type type = is_block(tensor.type()) ? WIDEN_F16 : tensor.type();
    if (type != tensor.type()) element += block_format(tensor.type()).scale_at;
    store_bits(type, draw_special(info(type), random), element);
  }
}

void scale_values(const Tensor &tensor, double factor) {
  std::vector<double> values = tensor.values();
  for (double &value : values) value *= factor;
  tensor.assign(values);
}

Tensor ordinary(widen_type type, const Shape &shape) {
  if (type == WIDEN_NO_TYPE) return {};
  if (is_block(type) && (shape.empty() || shape.back() % info(type).record_elements != 0)) {
    throw std::invalid_argument(std::string("the rows of ") + info(type).name +
                                " must be a multiple of " +
                                std::to_string(info(type).record_elements) + " long");
  }
  double elements = 1;
  for (const int64_t extent : shape) elements *= static_cast<double>(extent);
  if (elements > 0x1p30)
    throw std::invalid_argument(
        "a timed tensor may have up to 2^30 elements; give a smaller shape");
  static Random random(1);  // which goes on, so that A and B differ
  Tensor tensor(type, shape);
  // Drawing each element of a large tensor would take seconds, so a prime number of them repeats.
  const int64_t repeated = is_block(type) ? 8191 * info(type).record_elements : 262139;
  const Tensor pattern(type, {std::min(element_count(shape), repeated)});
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

Tensor draw_layout(Random &random, widen_type type, const Shape &shape, Role role,
                   std::optional<int> unit_axis) {
  const int rank = static_cast<int>(shape.size());
  const int64_t record = info(type).record_elements;
  const bool irregular = random.one_in(3);

  // From the innermost axis outward.
  std::vector<int> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (rank >= 2 && random.one_in(role == Role::kInput ? 3 : 6)) std::swap(order[0], order[1]);
  if (rank > 2 && irregular) std::swap(order[2], order[random.between(0, rank - 1)]);
  if (unit_axis) std::swap(order[0], *std::find(order.begin(), order.end(), rank + *unit_axis));

  Shape strides(rank);
  int64_t span = 1;
  for (const int axis : order) {
    const bool innermost = axis == order[0];
    int64_t stride = span;
    if (!innermost && random.one_in(3)) stride += record * random.between(1, 9);
    if (irregular && !(innermost && unit_axis)) {
      if (innermost && random.one_in(2)) stride = random.between(2, 3);
      if (random.one_in(3)) stride = -stride;
      if (role == Role::kInput && random.one_in(6)) stride = 0;
    }
    strides[axis] = stride;
    span = std::max({span, std::abs(stride) * shape[axis], record});
  }
  return {type, shape, strides, random.one_in(3) ? Guard::kBefore : Guard::kAfter};
}

}  // namespace widen::harness
