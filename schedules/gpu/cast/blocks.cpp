// Casts of block formats, whose tensor is bytes. A thread decodes one weight, or writes one record.
#include "generators/formats/blocks.h"
#include "schedules/gpu/groups.h"

namespace widen::gpu {
namespace {

using namespace Halide;

std::pair<int, int> decode_weights(Kernel &kernel) {
  const Spec &spec = kernel.spec;
  const TypeInfo &type = info(spec.in);
  const Expr x = kernel.unit(kernel.thread, 0);
  const Expr y = kernel.unit(kernel.thread, 1);
  const Expr exists = kernel.has_unit(kernel.thread);
  const auto read = [&](const Expr &at, int bytes) {
    const Expr first = x / type.record_elements * type.bytes() + kernel.index(at);
    return joined_bytes(bytes, [&](int byte) {
      return Kernel::load(kElements, UInt(8), kernel.offset(kElements, first + byte, y), exists);
    });
  };
  const Record record{block_format(spec.in), kernel.conversions(), read};
  const Expr value = with_value(
      record.weight(cast<int32_t>(x % type.record_elements)),
      [&](const Expr &weight) { return record.conversions.convert(WIDEN_F32, weight, spec.out); });
  kernel.define_work(Kernel::store(kResults, kernel.offset(kResults, x, y), value, exists));
  return {kThreads, 0};
}

std::pair<int, int> write_records(Kernel &kernel) {
  const BlockFormat &format = block_format(kernel.spec.out);
  const int bytes = info(format.type).bytes();
  Groups groups = groups_of(kernel, kElements, kernel.spec.in);
  round_to_format(groups, format);
  Expr stores = 0;
  for (int at = 0; at < bytes; ++at) {
    stores +=
        store_in_group(kernel, kResults, bytes, at,
                       record_byte(groups, kernel.conversions(), format, at, 0, kernel.thread));
  }
  return schedule_groups(kernel, groups, stores);
}

}  // namespace

std::pair<int, int> schedule_block_cast(Kernel &kernel) {
  return is_block(kernel.spec.in) ? decode_weights(kernel) : write_records(kernel);
}

}  // namespace widen::gpu
