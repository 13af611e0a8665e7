// One call with all its operands, which can run on any library, target and thread count.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apps/harness/tensor.h"
#include "runtime/tables/kernel.h"

namespace widen::harness {

class GpuMemory;

// A problem's call with nothing left to prepare. The problem and the context must outlive it.
using Call = std::function<widen_status(const Library &, widen_error *)>;

struct Problem {
  Tensor out;
  bool from_memory = false;  // on a CPU, calls go round copies of the weights, or of K and V

  virtual ~Problem() = default;

  // Shapes, strides and options, on one line.
  virtual std::string text() const = 0;
  // Does what a caller would do once, such as packing weights. With `gpu`, the call works on copies
  // of the tensors there.
  virtual widen_status prepare(const Library &library, const widen_context &context, GpuMemory *gpu,
                               Call &call, widen_error *error) const = 0;
  // Prepares the call on the host's tensors, and makes it.
  virtual widen_status run(const Library &library, const widen_context &context,
                           widen_error *error) const;
  // Computes the right answer in the plainest way.
  virtual widen_status run_reference(widen_error *error) const;
  // How far each element may lie from the right answer. Empty means bit for bit. A Vulkan driver
  // need not fuse, keep subnormals, or divide exactly.
  virtual std::vector<double> tolerances(const Tensor & /*expected*/,
                                         widen_target /*target*/) const {
    return {};
  }
  // Starts the same work in cuBLAS, and says whether that went well. Empty if it has no such call.
  virtual std::function<bool()> cublas(GpuMemory & /*gpu*/) const { return {}; }
};

// With `gpu`, it points into a copy of the tensor's memory there.
widen_tensor argument(const Tensor &tensor, GpuMemory *gpu);

// As in "in f32[3], out f16[3]", of those that are present.
std::string tensors_text(std::initializer_list<std::pair<const char *, Tensor>> tensors);

// The call of an entry point, with a copy of its arguments.
template <typename Args>
Call call_of(widen_status (*entry)(const Library &, const Args *, widen_error *),
             const Args &args) {
  return [entry, args](const Library &library, widen_error *error) {
    return entry(library, &args, error);
  };
}

// Throws std::invalid_argument if the request is at fault, and std::runtime_error otherwise.
void require_ok(widen_status status, const widen_error &error);

// The same for a function whose last argument is its error.
template <typename Function, typename... Arguments>
void call_or_throw(Function function, Arguments &&...arguments) {
  widen_error error{};
  require_ok(std::invoke(function, arguments..., &error), error);
}

widen_context make_context(widen_target target, int32_t threads = 1);

// `known`, and the reference alone for any call that it does not cover.
Library with_reference(Library known = {nullptr, 0});

}  // namespace widen::harness
