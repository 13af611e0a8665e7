// widen._core: the catalogue. It needs neither Halide nor any other library, so it loads quickly.
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "apps/harness/gemm/vector_shape.h"
#include "apps/python/arguments.h"
#include "runtime/ops/entry_points.h"

namespace widen::python {
namespace {

// The package handles these two. No function here calls back into Python, in which an exiting
// interpreter could end the thread.
struct NeedsRepack : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct NeedsCompiler : std::exception {};

// Null until a call needs a kernel that the catalogue lacks.
decltype(Library::make) make_kernel = nullptr;

void require_ok(widen_status status, const widen_error &error) {
  if (status == WIDEN_OK) return;
  if (status == WIDEN_NEEDS_REPACK) throw NeedsRepack(error.message);
  const bool is_invalid = status == WIDEN_INVALID_ARGUMENT || status == WIDEN_TARGET_UNAVAILABLE;
  PyErr_SetString(is_invalid                       ? PyExc_ValueError
                  : status == WIDEN_COULD_OVERFLOW ? PyExc_OverflowError
                  : status == WIDEN_OUT_OF_MEMORY  ? PyExc_MemoryError
                                                   : PyExc_RuntimeError,
                  error.message);
  throw nb::python_error();
}

template <typename Args>
void run(widen_status (*entry)(const Library &, const Args *, widen_error *), const Args &args) {
  widen_error error;
  const Library library{kCatalogue.kernels, kCatalogue.count, make_kernel};
  const widen_status status = [&] {
    const Unlocked unlocked;
    return entry(library, &args, &error);
  }();
  if (status == WIDEN_NO_KERNEL && library.make == nullptr) throw NeedsCompiler();
  require_ok(status, error);
}

// The owner of a capsule's tensor, its address, type code, bits, shape and strides.
template <typename Tensor>
nb::tuple describe(const Tensor &tensor) {
  const nb::capsule owner(new Tensor(tensor),
                          [](void *kept) noexcept { delete static_cast<Tensor *>(kept); });
  const auto axes = [&](const int64_t *first) { return std::vector(first, first + tensor.ndim()); };
  return nb::make_tuple(owner, reinterpret_cast<uintptr_t>(tensor.data()), tensor.dtype().code,
                        tensor.dtype().bits, axes(tensor.shape_ptr()), axes(tensor.stride_ptr()));
}

// Its description, and whether it is flagged as read-only.
nb::tuple read_dlpack(nb::handle capsule) {
  if (nb::ndarray<nb::device::cpu> tensor; nb::try_cast(capsule, tensor, false))
    return nb::make_tuple(describe(tensor), false);
  if (nb::ndarray<nb::device::cpu, nb::ro> tensor; nb::try_cast(capsule, tensor, false))
    return nb::make_tuple(describe(tensor), true);
  throw nb::type_error("the tensor is not on the CPU; copy it there first");
}

// None, unless both are matrices that fit each other and can be multiplied where they lie.
nb::object plain_matmul(nb::handle left, nb::handle right) {
  Operand a;
  Operand b;
  const auto is_matrix = [](const Operand &each) {
    return each.tensor.rank == 2 && info(each.tensor.type).operand;
  };
  if (!a.read(left) || !b.read(right) || !is_matrix(a) || !is_matrix(b) || a.shape[1] != b.shape[0])
    return nb::none();
  const widen_type type = default_gemm_accumulator(a.tensor.type, b.tensor.type);
  nb::object result = new_matrix(a.shape[0], b.shape[1], type);
  Operand out;
  out.read(result);
  widen_gemm_args args{};
  args.struct_size = sizeof(args);
  args.a = a.tensor;
  args.b = b.tensor;
  args.out = out.tensor;
  run(gemm, args);
  return result;
}

size_t pack(const nb::kwargs &given) {
  Arguments arguments(given);
  auto args = arguments.start<widen_pack_args>();
  args.b = arguments.tensor("b");
  if (const widen_tensor source = arguments.tensor("source"); source.rank == 1) {
    args.source = source.data;
    args.source_size = source.shape[0];
  }
  if (const widen_tensor room = arguments.tensor("room"); room.rank == 1) {
    args.packed = room.data;
    args.packed_capacity = room.shape[0];
  }
  args.a_type = arguments.code("a_type");
  args.accumulator = arguments.code("accumulator");
  size_t size = 0;
  args.packed_size = &size;
  run(gemm_pack, args);
  return size;
}

void unpack(const nb::kwargs &given) {
  Arguments arguments(given);
  auto args = arguments.start<widen_unpack_args>();
  const widen_tensor packed = arguments.tensor("packed");
  args.packed = packed.data;
  args.packed_size = packed.rank == 1 ? packed.shape[0] : 0;
  args.b = arguments.tensor("b");
  run(gemm_unpack, args);
}

template <typename Args>
Args in_and_out(Arguments &arguments) {
  auto args = arguments.start<Args>();
  args.in = arguments.tensor("x");
  args.out = arguments.tensor("out");
  return args;
}

void run_reduce(const nb::kwargs &given) {
  Arguments arguments(given);
  auto args = in_and_out<widen_reduce_args>(arguments);
  const auto axes = nb::cast<std::vector<int32_t>>(arguments["axes"]);
  args.op = arguments.code("op");
  args.accumulator = arguments.code("accumulator");
  args.axes = axes.data();
  args.axis_count = static_cast<int32_t>(axes.size());
  run(reduce, args);
}

void run_norm(const nb::kwargs &given) {
  Arguments arguments(given);
  auto args = in_and_out<widen_norm_args>(arguments);
  args.weight = arguments.tensor("weight");
  args.bias = arguments.tensor("bias");
  args.eps = arguments.real("eps");
  args.op = arguments.code("op");
  run(norm, args);
}

void run_attention(const nb::kwargs &given) {
  Arguments arguments(given);
  auto args = arguments.start<widen_attention_args>();
  args.q = arguments.tensor("q");
  args.k = arguments.tensor("k");
  args.v = arguments.tensor("v");
  args.out = arguments.tensor("out");
  args.mask = arguments.tensor("mask");
  args.key_lengths = arguments.tensor("key_lengths");
  args.scale = arguments.real("scale");
  args.causal = arguments.code("causal");
  args.softcap = arguments.real("softcap");
  args.sinks = arguments.tensor("sinks");
  run(attention, args);
}

// The keys are a spec's, with numbers for values. A product's default follows its epilogue, so that
// a scaled sum of bytes is not rounded to an integer unasked.
widen_type result_type(const std::string_view &kind, const nb::kwargs &keys) {
  Spec spec;
  spec.kind = static_cast<Kind>(std::find(kKindNames, kKindNames + kKindCount, kind) - kKindNames);
  for (const auto [name, value] : keys) {
    for (const SpecKey &key : spec_keys()) {
      if (key.belongs_to(spec.kind) && strcmp(key.name, nb::cast<const char *>(name)) == 0)
        spec.*key.field = nb::cast<int32_t>(value);
    }
  }
  const bool follows_epilogue = spec.kind == kGemm && spec.out == WIDEN_NO_TYPE;
  if (widen_error error; complete(spec, &error) != WIDEN_OK) throw nb::type_error(error.message);
  return follows_epilogue && is_float(epilogue_type(spec)) ? epilogue_type(spec) : spec.out;
}

void add_tables(nb::module_ &module) {
  nb::dict types;
  for (const TypeInfo &type : kTypes)
    types[type.name] = nb::make_tuple(type.type, type.record_elements, type.bytes());
  nb::dict targets;
  targets["host"] = static_cast<widen_target>(WIDEN_TARGET_HOST);
  for (const TargetInfo &target : kTargets) targets[target.name] = target.target;
  module.attr("TYPES") = types;
  module.attr("TARGETS") = targets;
  module.attr("MAX_RANK") = WIDEN_MAX_RANK;
  module.attr("VERSION") = WIDEN_VERSION;
}

void add_functions(nb::module_ &module) {
  const nb::exception<NeedsRepack> needs_repack(module, "NeedsRepack", PyExc_ValueError);
  const nb::exception<NeedsCompiler> needs_compiler(module, "NeedsCompiler");
  module.def("set_compiler", [](const nb::capsule &make) {
    make_kernel = reinterpret_cast<decltype(make_kernel)>(make.data());
  });
  module.def("read_dlpack", read_dlpack);
  module.def("vector_shape", harness::vector_shape);
  module.def("result_type", result_type);
  module.def("plain_matmul", plain_matmul, nb::arg().none(), nb::arg().none());
  module.def("pack", pack);
  module.def("unpack", unpack);
  module.def("reduce", run_reduce);
  module.def("norm", run_norm);
  module.def("attention", run_attention);
  module.def("gemm", [](const nb::kwargs &given) { run(gemm, Arguments(given).gemm()); });
  module.def("cast", [](const nb::kwargs &given) {
    Arguments arguments(given);
    auto args = in_and_out<widen_cast_args>(arguments);
    args.activation = arguments.code("activation");
    args.gate = arguments.tensor("gate");
    run(cast, args);
  });
  module.def("softmax", [](const nb::kwargs &given) {
    Arguments arguments(given);
    run(softmax, in_and_out<widen_softmax_args>(arguments));
  });
}

}  // namespace
}  // namespace widen::python

NB_MODULE(_core, module) {
  widen::python::import_numpy();
  widen::python::add_tables(module);
  widen::python::add_functions(module);
}
