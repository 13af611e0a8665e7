#include "apps/python/arguments.h"

#include <cxxabi.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "runtime/tables/types.h"

namespace widen::python {
namespace {

constexpr std::pair<int, widen_type> kNumpyTypes[] = {
    {NPY_FLOAT, WIDEN_F32}, {NPY_DOUBLE, WIDEN_F64}, {NPY_HALF, WIDEN_F16},
    {NPY_BYTE, WIDEN_I8},   {NPY_UBYTE, WIDEN_U8},   {NPY_SHORT, WIDEN_I16},
    {NPY_INT, WIDEN_I32},   {NPY_LONG, WIDEN_I64},   {NPY_LONGLONG, WIDEN_I64},
    {NPY_BOOL, WIDEN_U8}};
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

struct DlpackType {
  uint8_t code, bits;
  widen_type type;
};
constexpr uint8_t kDlpackBoolean = 6;
constexpr DlpackType kDlpackTypes[] = {
    {2, 32, WIDEN_F32},  {4, 16, WIDEN_BF16}, {2, 16, WIDEN_F16}, {2, 64, WIDEN_F64},
    {10, 8, WIDEN_E4M3}, {12, 8, WIDEN_E5M2}, {0, 8, WIDEN_I8},   {1, 8, WIDEN_U8},
    {0, 16, WIDEN_I16},  {0, 32, WIDEN_I32},  {0, 64, WIDEN_I64}, {kDlpackBoolean, 8, WIDEN_U8}};

// The capsule keeps its tensor.
bool read_capsule(nb::handle capsule, Operand &operand) {
  const auto &given =
      *static_cast<nb::dlpack::dltensor *>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  const auto *found = std::find_if(
      std::begin(kDlpackTypes), std::end(kDlpackTypes),
      [&](auto each) { return each.code == given.dtype.code && each.bits == given.dtype.bits; });
  if (found == std::end(kDlpackTypes) || given.device.device_type != WIDEN_DEVICE_DLPACK_CPU ||
      given.ndim > WIDEN_MAX_RANK || (given.strides == nullptr && given.ndim > 0)) {
    return false;
  }
  std::copy_n(given.shape, given.ndim, operand.shape);
  std::copy_n(given.strides, given.ndim, operand.strides);
  operand.tensor = widen_tensor_of(static_cast<char *>(given.data) + given.byte_offset, found->type,
                                   given.ndim, operand.shape, operand.strides);
  operand.is_boolean = found->code == kDlpackBoolean;
  return true;
}

// A context's parallel_for on the threads of OpenMP. `start` is that library's GOMP_parallel.
void run_in_team(void *start, int32_t count, widen_task task, void *closure) {
  std::atomic<int32_t> next{0};
  auto work = [&] {
    for (int32_t index = next++; index < count; index = next++) task(closure, index);
  };
  using Start = void(void (*body)(void *), void *data, unsigned threads, unsigned flags);
  // The team keeps its usual size, since a smaller one would end its other threads.
  reinterpret_cast<Start *>(start)([](void *data) { (*static_cast<decltype(work) *>(data))(); },
                                   &work, 0, 0);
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
  if (!PyArray_CheckExact(array.ptr()))
    return PyCapsule_IsValid(array.ptr(), "dltensor") != 0 && read_capsule(array, *this);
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
  is_boolean = PyArray_ISBOOL(given);
  return true;
}

nb::object new_array(int rank, const int64_t *shape, nb::handle dtype) {
  auto *stolen = reinterpret_cast<PyArray_Descr *>(dtype.inc_ref().ptr());
  PyObject *made = PyArray_Empty(rank, shape, stolen, 0);
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

nb::object as_result(nb::object array) {
  return nb::steal(PyArray_Return(as_array(array.release())));
}

bool is_read_only(nb::handle array) {
  return PyArray_CheckExact(array.ptr()) && !PyArray_ISWRITEABLE(as_array(array));
}

Arguments::Arguments(const nb::kwargs &given) : Arguments() {
  for (const auto [name, value] : given) add(text_of(name), value);
}

const widen_context *Arguments::context() {
  context_.struct_size = sizeof(context_);
  context_.target = code("target");
  context_.threads = code("threads");
  if (const nb::handle team = (*this)["team"]; !team.is_none()) {
    context_.parallel_for = run_in_team;
    context_.parallel_user = PyLong_AsVoidPtr(team.ptr());
  }
  return &context_;
}

nb::handle Arguments::operator[](std::string_view name) const {
  for (const auto &[each, value] : given_) {
    if (each == name) return value;
  }
  return Py_None;
}

widen_tensor Arguments::tensor(std::string_view name) {
  const nb::handle given = (*this)[name];
  if (given.is_none()) return {};
  const bool is_retyped = nb::isinstance<nb::tuple>(given);
  Operand &operand = operands_.emplace_front();
  if (!operand.read(is_retyped ? nb::object(given[0]) : nb::borrow(given)))
    throw nb::type_error("an array cannot be used where it lies");
  if (operand.is_boolean != (name == "mask" && operand.tensor.type == WIDEN_U8))
    throw nb::type_error("only a mask can be boolean, and it cannot be bytes");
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

const double *Arguments::real(std::string_view name) {
  const nb::handle given = (*this)[name];
  return given.is_none() ? nullptr : &reals_.emplace_front(nb::cast<double>(given));
}

const int64_t *Arguments::integer(std::string_view name) {
  const nb::handle given = (*this)[name];
  return given.is_none() ? nullptr : &integers_.emplace_front(nb::cast<int64_t>(given));
}

int32_t Arguments::code(std::string_view name) const {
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

template <typename Args>
Args Arguments::in_and_out() {
  auto args = start<Args>();
  args.in = tensor("x");
  args.out = tensor("out");
  return args;
}

widen_cast_args Arguments::cast() {
  auto args = in_and_out<widen_cast_args>();
  args.activation = code("activation");
  args.gate = tensor("gate");
  return args;
}

widen_reduce_args Arguments::reduce() {
  auto args = in_and_out<widen_reduce_args>();
  if (const nb::handle axis = (*this)["axis"]; nb::isinstance<nb::int_>(axis)) {
    axes_ = {code("axis")};
  } else if (!axis.is_none()) {
    axes_ = nb::cast<std::vector<int32_t>>(axis, false);
  }
  args.op = code("op");
  args.accumulator = code("accumulator");
  args.axes = axes_.data();
  args.axis_count = static_cast<int32_t>(axes_.size());
  return args;
}

widen_softmax_args Arguments::softmax() {
  return in_and_out<widen_softmax_args>();
}

widen_norm_args Arguments::norm() {
  auto args = in_and_out<widen_norm_args>();
  args.weight = tensor("weight");
  args.bias = tensor("bias");
  args.eps = real("eps");
  args.op = code("op");
  return args;
}

widen_attention_args Arguments::attention() {
  auto args = start<widen_attention_args>();
  args.q = tensor("q");
  args.k = tensor("k");
  args.v = tensor("v");
  args.out = tensor("out");
  args.mask = tensor("mask");
  args.key_lengths = tensor("key_lengths");
  args.scale = real("scale");
  args.causal = code("causal");
  args.softcap = real("softcap");
  args.sinks = tensor("sinks");
  return args;
}

}  // namespace widen::python
