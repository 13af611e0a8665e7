// widen._core: the catalogue. It needs neither Halide nor any other library, so it loads quickly.
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "apps/harness/gemm/vector_shape.h"
#include "apps/python/core.h"

namespace widen::python {
namespace {

// The package handles these two. No function here calls back into Python, in which an exiting
// interpreter could end the thread.
struct NeedsRepack : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct NeedsCompiler : std::exception {};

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
void run(Entry<Args> entry, const Args &args) {
  widen_error error;
  const bool had_compiler = make_kernel != nullptr;
  const widen_status status = call(entry, args, &error);
  if (status == WIDEN_NO_KERNEL && !had_compiler) throw NeedsCompiler();
  require_ok(status, error);
}

template <auto kEntry, auto kRead>
void run_given(const nb::kwargs &given) {
  Arguments arguments(given);
  run(kEntry, (arguments.*kRead)());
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

// The keys are a spec's, with numbers for values.
widen_type result_type(const std::string_view &kind, const nb::kwargs &keys) {
  Spec spec;
  spec.kind = static_cast<Kind>(std::find(kKindNames, kKindNames + kKindCount, kind) - kKindNames);
  for (const auto [name, value] : keys) {
    for (const SpecKey &key : spec_keys()) {
      if (key.belongs_to(spec.kind) && strcmp(key.name, nb::cast<const char *>(name)) == 0)
        spec.*key.field = nb::cast<int32_t>(value);
    }
  }
  if (widen_error error; choose_result_type(spec, &error) != WIDEN_OK)
    throw nb::type_error(error.message);
  return spec.out;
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
  module.def("shortcut", shortcut);
  module.def("elementary", elementary);
  module.def("pack", pack);
  module.def("unpack", unpack);
  module.def("gemm", run_given<gemm, &Arguments::gemm>);
  module.def("cast", run_given<cast, &Arguments::cast>);
  module.def("reduce", run_given<reduce, &Arguments::reduce>);
  module.def("softmax", run_given<softmax, &Arguments::softmax>);
  module.def("norm", run_given<norm, &Arguments::norm>);
  module.def("attention", run_given<attention, &Arguments::attention>);
}

}  // namespace
}  // namespace widen::python

NB_MODULE(_core, module) {
  widen::python::import_numpy();
  widen::python::add_tables(module);
  widen::python::add_functions(module);
}
