// The keyword arguments of a native function, as the C interface takes them.
#pragma once

#include <nanobind/nanobind.h>

#include <forward_list>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/include/widen_types.h"

namespace widen::python {

namespace nb = nanobind;

// Each module calls this first.
void import_numpy();

// Lets go of the GIL. Unlike nanobind's guard, it is safe in a daemon thread while Python exits.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked &) = delete;
  Unlocked &operator=(const Unlocked &) = delete;
  ~Unlocked();

 private:
  PyThreadState *state_;
};

struct Operand {
  widen_tensor tensor{};
  int64_t shape[WIDEN_MAX_RANK];
  int64_t strides[WIDEN_MAX_RANK];
  bool is_boolean;  // its type is then u8

  // Returns false unless `array` can be used where it lies: a plain ndarray, or a capsule of
  // DLPack.
  bool read(nb::handle array);
};

// A row-major ndarray.
nb::object new_array(int rank, const int64_t *shape, nb::handle dtype);
// A NumPy scalar if the ndarray has no axes, and else the ndarray.
nb::object as_result(nb::object array);
bool is_read_only(nb::handle array);

inline std::string_view text_of(nb::handle text) {
  return nb::borrow<nb::str>(text).c_str();
}

// What it returns is valid for as long as it and what it was given are. None is an absent argument.
class Arguments {
 public:
  Arguments() { given_.reserve(8); }
  explicit Arguments(const nb::kwargs &given);

  // Of two with one name, the first counts.
  void add(std::string_view name, nb::handle value) { given_.emplace_back(name, value); }

  // A new struct of arguments, with its size and its context.
  template <typename Args>
  Args start() {
    Args args{};
    args.struct_size = sizeof(args);
    args.context = context();
    return args;
  }
  // An array; or a tuple of one, and the type, shape and strides that its bytes are to have.
  widen_tensor tensor(std::string_view name);
  const double *real(std::string_view name);
  const int64_t *integer(std::string_view name);
  int32_t code(std::string_view name) const;
  nb::handle operator[](std::string_view name) const;

  widen_gemm_args gemm();
  widen_cast_args cast();
  widen_reduce_args reduce();
  widen_softmax_args softmax();
  widen_norm_args norm();
  widen_attention_args attention();

 private:
  const widen_context *context();
  template <typename Args>
  Args in_and_out();

  std::vector<std::pair<std::string_view, nb::handle>> given_;
  std::vector<int32_t> axes_;
  widen_context context_{};
  std::forward_list<Operand> operands_;
  std::forward_list<double> reals_;
  std::forward_list<int64_t> integers_;
};

}  // namespace widen::python
