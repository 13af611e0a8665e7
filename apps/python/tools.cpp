// widen._tools: the compiler, the reader of tensor files and the judge. It loads on first use.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "apps/files/tensor_files.h"
#include "apps/harness/exact/verdict.h"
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

// The number of elements of `got` that are outside their bounds, the likely cause, and the report.
nb::tuple check(const nb::kwargs &given) {
  Arguments arguments(given);
  const widen_gemm_args args = arguments.gemm();
  const files::Array got = borrowed(arguments.tensor("got"));
  const exact::Verdict verdict = [&] {
    const Unlocked unlocked;
    return exact::judge(*exact::gemm_oracle(args), got, *args.context);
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
