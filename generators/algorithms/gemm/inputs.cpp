#include "generators/algorithms/gemm/inputs.h"

namespace widen {
namespace {

using namespace Halide;

Expr field_of(const Parameter &buffer, const std::string &field, int axis) {
  return Internal::Variable::make(Int(32), buffer.name() + "." + field + "." + std::to_string(axis),
                                  buffer);
}

}  // namespace

Expr extent_of(const Parameter &buffer, int axis) {
  return field_of(buffer, "extent", axis);
}

Expr stride_of(const Parameter &buffer, int axis) {
  return field_of(buffer, "stride", axis);
}

Expr GemmInputs::opaque_zero() const {
  return reinterpret<uint32_t>(a.defined() ? extent_of(a, 1) : k) >> 31;
}

Expr GemmInputs::read(const Parameter &buffer, std::vector<Expr> at, Expr batch) {
  for (int axis = static_cast<int>(at.size()); axis < buffer.dimensions(); ++axis) {
    at.push_back(axis + 1 < buffer.dimensions() ? batch % extent_of(buffer, axis) : batch);
    batch /= extent_of(buffer, axis);
  }
  for (int axis = 0; axis < buffer.dimensions(); ++axis) {
    at[axis] = Internal::promise_clamped(at[axis], 0, extent_of(buffer, axis) - 1);
  }
  return Internal::Call::make(buffer, at);
}

}  // namespace widen
