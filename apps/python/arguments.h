// The keyword arguments of a native function, as the C interface takes them.
#pragma once

#include <nanobind/nanobind.h>

#include <forward_list>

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

  // Returns false unless `array` is a plain ndarray that can be used where it lies.
  bool read(nb::handle array);
};

// A new, row-major matrix of a type that NumPy itself has.
nb::object new_matrix(int64_t rows, int64_t columns, widen_type type);

// What it returns is valid for as long as it and `given` are. None is an absent argument.
class Arguments {
 public:
  explicit Arguments(const nb::kwargs &given);

  // A new struct of arguments, with its size and its context.
  template <typename Args>
  Args start() const {
    Args args{};
    args.struct_size = sizeof(args);
    args.context = &context_;
    return args;
  }
  // An ndarray; or a tuple of one, and the type, shape and strides that its bytes are to have.
  widen_tensor tensor(const char *name);
  const double *real(const char *name);
  const int64_t *integer(const char *name);
  int32_t code(const char *name) const;
  nb::handle operator[](const char *name) const;

  widen_gemm_args gemm();

 private:
  const nb::kwargs &given_;
  widen_context context_{};
  std::forward_list<Operand> operands_;
  std::forward_list<double> reals_;
  std::forward_list<int64_t> integers_;
};

}  // namespace widen::python
