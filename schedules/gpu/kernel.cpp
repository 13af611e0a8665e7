#include "schedules/gpu/kernel.h"

namespace widen::gpu {

using namespace Halide;
using namespace Halide::Internal;

Expr Kernel::field(Type type, size_t offset) {
  const std::string name = "field_" + std::to_string(offset) + "_" + type_to_c_type(type, false);
  return fields_.try_emplace(name, type, name).first->second;
}

Expr Kernel::extent(int axis) {
  return field(index_type(), offsetof(Arguments, extents) + axis * sizeof(int64_t));
}

Expr Kernel::block(int axis) {
  const std::string name = "block_" + std::to_string(axis);
  return field(index_type(), offsetof(Arguments, first_block) + axis * sizeof(int64_t)) +
         index(fields_.try_emplace(name, Int(32), name).first->second);
}

Expr Kernel::stride(int tensor, int axis) {
  return field(index_type(),
               tensor_offset(tensor) + offsetof(TensorArgument, strides) + axis * sizeof(int64_t));
}

Expr Kernel::offset(int tensor, const Expr &x, const Expr &y) {
  return field(index_type(), tensor_offset(tensor) + offsetof(TensorArgument, offset)) +
         block(2) * stride(tensor, 2) + index(y) * stride(tensor, 1) + index(x) * stride(tensor, 0);
}

Expr Kernel::unit(const Expr &number, int axis) {
  const Expr shift = field(UInt(32), offsetof(Arguments, unit_shifts) + axis * sizeof(int64_t));
  const Expr bits = field(UInt(32), offsetof(Arguments, unit_bits) + axis * sizeof(int64_t));
  return (block(axis) << index(bits)) +
         index(cast<uint32_t>(number) >> shift & ((make_one(UInt(32)) << bits) - 1));
}

Expr Kernel::has_unit(const Expr &number) {
  return unit(number, 0) < extent(0) && unit(number, 1) < extent(1);
}

Expr Kernel::has_tensor(int tensor) {
  return (WIDEN_FIELD(*this, Int(32), present) & 1 << tensor) != 0;
}

Expr Kernel::load_word(int tensor, int bytes, const Expr &index, const Expr &part) {
  return Call::make(UInt(32), kLoadWord, {tensor, index, bytes, part}, Call::PureExtern);
}

Expr Kernel::load(int tensor, Type type, const Expr &offset, const Expr &wanted) {
  return Call::make(type, kLoad, {tensor, offset, wanted, const_true()}, Call::PureExtern);
}

Expr Kernel::load_optional(int tensor, Type type, const Expr &offset, const Expr &wanted) {
  const Expr present = has_tensor(tensor);
  return Call::make(type, kLoad, {tensor, offset, wanted && present, present}, Call::PureExtern);
}

Expr Kernel::store(int tensor, const Expr &offset, const Expr &value, const Expr &wanted) {
  return Call::make(Int(32), kStore, {tensor, offset, value, wanted}, Call::Extern);
}

void Kernel::define_work(const Expr &stores, const Expr &items) {
  work(thread, item) = stores;
  work.bound(thread, 0, kThreads).bound(item, 0, items).reorder(item, thread).never_partition_all();
  work.gpu_threads(thread).gpu_blocks(Var::outermost());
  work.output_buffer().dim(0).set_bounds(0, kThreads).dim(1).set_bounds(0, items);
}

}  // namespace widen::gpu
