#include "apps/python/arguments.h"

#include <cxxabi.h>
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "runtime/tables/types.h"

namespace widen::python {
namespace {

constexpr std::pair<int, widen_type> kNumpyTypes[] = {
    {NPY_FLOAT, WIDEN_F32}, {NPY_DOUBLE, WIDEN_F64}, {NPY_HALF, WIDEN_F16},
    {NPY_BYTE, WIDEN_I8},   {NPY_UBYTE, WIDEN_U8},   {NPY_SHORT, WIDEN_I16},
    {NPY_INT, WIDEN_I32},   {NPY_LONG, WIDEN_I64},   {NPY_LONGLONG, WIDEN_I64}};
// These get their numbers only when they are imported.
constexpr std::pair<std::string_view, widen_type> kNarrowTypes[] = {
    {"ml_dtypes.bfloat16", WIDEN_BF16},
    {"ml_dtypes.float8_e4m3fn", WIDEN_E4M3},
    {"ml_dtypes.float8_e5m2", WIDEN_E5M2}};

widen_type type_of(PyArrayObject *array) {
  for (const auto &[number, type] : kNumpyTypes) {
    if (number == PyArray_TYPE(array)) return type;
  }
  for (const auto &[name, type] : kNarrowTypes) {
    if (name == PyArray_DESCR(array)->typeobj->tp_name) return type;
  }
  return WIDEN_NO_TYPE;
}

PyArrayObject *as_array(nb::handle array) {
  return reinterpret_cast<PyArrayObject *>(array.ptr());
}

std::atomic<int> calls_running{0};

// The process must not free what a daemon thread's call, or its compiler, still uses.
void wait_for_calls() {
  while (calls_running > 0) usleep(1000);
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
  Py_AtExit(wait_for_calls);
  pthread_atfork(nullptr, nullptr, [] { calls_running = 0; });
  nb::set_leak_warnings(false);  // a daemon thread keeps its function alive
}

Unlocked::Unlocked() {
  ++calls_running;
  state_ = PyEval_SaveThread();
}

// Once it is exiting, Python ends a thread that asks for the GIL by unwinding its stack, which
// would abort the process. So the thread sleeps instead, as from Python 3.14 on.
Unlocked::~Unlocked() {
  --calls_running;
  try {
    PyEval_RestoreThread(state_);
  } catch (const abi::__forced_unwind &) {
    for (;;) pause();
  }
}

bool Operand::read(nb::handle array) {
  if (!PyArray_CheckExact(array.ptr())) return false;
  PyArrayObject *given = as_array(array);
  const widen_type type = type_of(given);
  const int rank = PyArray_NDIM(given);
  if (type == WIDEN_NO_TYPE || rank > WIDEN_MAX_RANK || !PyArray_ISBEHAVED_RO(given)) return false;
  const int shift = __builtin_ctz(info(type).bytes());
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis] = PyArray_DIM(given, axis);
    strides[axis] = PyArray_STRIDE(given, axis) >> shift;
  }
  tensor = widen_tensor_of(PyArray_DATA(given), type, rank, shape, strides);
  return true;
}

nb::object new_matrix(int64_t rows, int64_t columns, widen_type type) {
  const auto has_type = [&](const auto &each) { return each.second == type; };
  const npy_intp shape[] = {rows, columns};
  PyObject *made = PyArray_SimpleNew(
      2, shape, std::find_if(std::begin(kNumpyTypes), std::end(kNumpyTypes), has_type)->first);
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

Arguments::Arguments(const nb::kwargs &given) : given_(given) {
  context_.struct_size = sizeof(context_);
  context_.target = code("target");
  context_.threads = code("threads");
}

nb::handle Arguments::operator[](const char *name) const {
  PyObject *found = PyDict_GetItemString(given_.ptr(), name);
  return found != nullptr ? found : Py_None;
}

widen_tensor Arguments::tensor(const char *name) {
  const nb::handle given = (*this)[name];
  if (given.is_none()) return {};
  const bool is_retyped = nb::isinstance<nb::tuple>(given);
  Operand &operand = operands_.emplace_front();
  if (!operand.read(is_retyped ? nb::object(given[0]) : nb::borrow(given)))
    throw nb::type_error("an array cannot be used where it lies");
  if (!is_retyped) return operand.tensor;
  const auto shape = nb::cast<std::vector<int64_t>>(given[2]);
  const auto strides = nb::cast<std::vector<int64_t>>(given[3]);
  if (shape.size() > WIDEN_MAX_RANK || strides.size() != shape.size())
    throw nb::value_error("an array has too many axes");
  std::copy(shape.begin(), shape.end(), operand.shape);
  std::copy(strides.begin(), strides.end(), operand.strides);
  operand.tensor.type = nb::cast<widen_type>(given[1]);
  operand.tensor.rank = static_cast<int32_t>(shape.size());
  return operand.tensor;
}

const double *Arguments::real(const char *name) {
  const nb::handle given = (*this)[name];
  return given.is_none() ? nullptr : &reals_.emplace_front(nb::cast<double>(given));
}

const int64_t *Arguments::integer(const char *name) {
  const nb::handle given = (*this)[name];
  return given.is_none() ? nullptr : &integers_.emplace_front(nb::cast<int64_t>(given));
}

int32_t Arguments::code(const char *name) const {
  const nb::handle given = (*this)[name];
  return given.is_none() ? 0 : nb::cast<int32_t>(given);
}

widen_gemm_args Arguments::gemm() {
  auto args = start<widen_gemm_args>();
  args.a = tensor("a");
  args.b = tensor("b");
  args.out = tensor("out");
  if (const widen_tensor packed = tensor("packed"); packed.rank == 1) {
    args.packed_b = packed.data;
    args.packed_b_size = packed.shape[0];
  }
  args.accumulator = code("accumulator");
  args.order = code("order");
  args.batch_reduce = code("batch_reduce");
  args.activation = code("activation");
  args.quantize_a = code("quantize_a");
  args.alpha = real("alpha");
  args.beta = real("beta");
  args.scale = real("scale");
  args.clamp_min = real("clamp_min");
  args.clamp_max = real("clamp_max");
  args.out_zero = integer("out_zero");
  args.c = tensor("c");
  args.gate = tensor("gate");
  args.bias = tensor("bias");
  args.a_scale = tensor("a_scale");
  args.b_scale = tensor("b_scale");
  args.a_zero = tensor("a_zero");
  args.b_zero = tensor("b_zero");
  return args;
}

}  // namespace widen::python
