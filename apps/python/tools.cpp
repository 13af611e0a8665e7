// widen._tools: the compiler, the reader of tensor files and the judge. It loads on first use.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "apps/files/tensor_files.h"
#include "apps/harness/exact/verdict.h"
#include "apps/harness/gemm/oracle.h"
#include "apps/python/arguments.h"
#include "generators/compiler/jit.h"

namespace widen::python {
namespace {

// A file may name its tensors with any bytes.
nb::bytes as_bytes(const std::string &text) {
  return nb::bytes(text.data(), text.size());
}

// It serves every lookup, so the file may be moved or removed meanwhile.
struct OpenFile {
  OpenFile(const std::filesystem::path &path, bool mmap)
      : tensors(files::list_tensors(path, mmap ? files::Access::kMap : files::Access::kCopy)) {}

  nb::list names() const {
    nb::list names;
    for (const files::StoredTensor &each : tensors) names.append(as_bytes(each.name));
    return names;
  }

  // Its bytes, type, shape and strides, and NumPy's dtype if Widen has no such type.
  nb::tuple read(size_t index) const {
    const files::StoredTensor &stored = tensors.at(index);
    const bool is_typed = is_type(stored.type);
    const files::Array array = files::read_array(stored, is_typed ? stored.type : WIDEN_U8);
    const nb::capsule owner(new std::shared_ptr<char>(array.data), [](void *kept) noexcept {
      delete static_cast<std::shared_ptr<char> *>(kept);
    });
    const nb::ndarray<nb::numpy, const uint8_t> memory(array.data.get(), {array.bytes().size()},
                                                       owner);
    const char *dtype = array.is_boolean ? "bool" : is_typed ? "" : "V1";
    return nb::make_tuple(memory, array.type, array.shape, array.strides, dtype);
  }

  const files::StoredTensors tensors;
};

files::Array borrowed(const widen_tensor &tensor) {
  return {tensor.type,
          {tensor.shape, tensor.shape + tensor.rank},
          {tensor.strides, tensor.strides + tensor.rank},
          {std::shared_ptr<char>(), static_cast<char *>(tensor.data)}};
}

template <typename Value>
std::optional<Value> optional_of(const Value *value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

harness::GemmProblem problem_of(const widen_gemm_args &args) {
  using Problem = harness::GemmProblem;
  Problem problem;
  for (const auto &[field, tensor] : {std::pair{&Problem::a, args.a},
                                      {&Problem::b, args.b},
                                      {&Problem::c, args.c},
                                      {&Problem::gate, args.gate},
                                      {&Problem::bias, args.bias},
                                      {&Problem::a_scale, args.a_scale},
                                      {&Problem::b_scale, args.b_scale},
                                      {&Problem::a_zero, args.a_zero},
                                      {&Problem::b_zero, args.b_zero}}) {
    problem.*field = harness::Tensor(borrowed(tensor));
  }
  problem.out = harness::Tensor(borrowed(args.out));
  problem.alpha = optional_of(args.alpha);
  problem.beta = optional_of(args.beta);
  problem.scale = optional_of(args.scale);
  problem.clamp_min = optional_of(args.clamp_min);
  problem.clamp_max = optional_of(args.clamp_max);
  problem.out_zero = optional_of(args.out_zero);
  problem.accumulator = args.accumulator;
  problem.order = args.order;
  problem.activation = args.activation;
  problem.batch_reduce = args.batch_reduce != 0;
  problem.quantize_a = args.quantize_a != 0;
  return problem;
}

// The number of elements of `got` that are outside their bounds, the likely cause, and the report.
nb::tuple check(const nb::kwargs &given) {
  Arguments arguments(given);
  const widen_gemm_args args = arguments.gemm();
  const files::Array got = borrowed(arguments.tensor("got"));
  const harness::GemmProblem problem = problem_of(args);
  const exact::Verdict verdict = [&] {
    const Unlocked unlocked;
    return exact::judge(*exact::gemm_oracle(problem), got, *args.context);
  }();
  return nb::make_tuple(verdict.outside, verdict.cause,
                        exact::verdict_text(verdict, got, args.out.type, 1));
}

}  // namespace
}  // namespace widen::python

NB_MODULE(_tools, module) {
  using namespace widen::python;
  import_numpy();
  module.attr("MAKE") = nb::capsule(reinterpret_cast<void *>(widen::with_jit().make));
  module.def("check", check);
  nb::class_<OpenFile>(module, "OpenFile")
      .def(nb::init<const std::filesystem::path &, bool>())
      .def("names", &OpenFile::names)
      .def("read", &OpenFile::read);
}
