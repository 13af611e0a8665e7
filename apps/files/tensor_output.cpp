#include "apps/files/tensor_output.h"

#include "apps/files/address.h"
#include "apps/files/gguf.h"
#include "apps/files/npy.h"
#include "apps/files/npz.h"
#include "apps/files/safetensors.h"
#include "generators/compiler/output_files.h"

namespace widen::files {
namespace {

constexpr const char *kDefaultName = "out";

std::string cannot_write(const std::string &address) {
  return "cannot write '" + address + "'";
}

// What the file is counts, and not what it is called.
void refuse_to_lose_tensors(const std::string &path) {
  if (!would_replace(path)) return;
  const FileBytes old = read_file(path);
  const std::string_view file = old.view();
  const std::string refusal = cannot_write(path);
  const size_t count = naming_file(refusal + "; remove it first, since it is damaged", [&] {
    return is_npy(file)           ? 1
           : is_zip(file)         ? count_npz(file)
           : is_gguf(file)        ? read_gguf_header(file).tensors.size()
           : is_safetensors(file) ? count_safetensors(file)
                                  : 0;
  });
  if (count <= 1) return;
  throw std::invalid_argument(
      refusal + ": it holds " + std::to_string(count) +
      " tensors, which would be lost; to keep them, " +
      (takes_a_tensor(path) ? "write " + path : "name it as what it is and write FILE") +
      ":TENSOR, or else remove the file first");
}

}  // namespace

void check_destination(const std::string &address) {
  const auto refuse = [&](const std::string &cause) {
    throw std::invalid_argument(cannot_write(address) + ": " + cause);
  };
  const auto [path, tensor] = split_address(address, false);
  if (!path.has_filename() || is_folder(path)) refuse("name a file");
  if (path.has_parent_path() && !is_folder(path.parent_path())) {
    refuse("there is no folder " + path.parent_path().string());
  }
  if (tensor && tensor->empty()) refuse("the tensor's name is missing after the colon");
  if (ends_in(path, kIndex)) refuse("an index is only read; name one of its .safetensors files");
  if (path.has_extension() && !ends_in(path, ".npy") && !takes_a_tensor(path))
    refuse("name a .npy or .safetensors file, or a .npz or .gguf");
  if (!tensor) refuse_to_lose_tensors(path);
}

void check_fit(const std::string &address, widen_type type, const Shape &shape) {
  const Address parts = split_address(address, false);
  naming_file(cannot_write(address), [&] {
    if (ends_in(parts.path, kGguf))
      return require_fit_for_gguf(parts.tensor.value_or(kDefaultName), type, shape);
    if (!is_block(type)) return;
    throw std::invalid_argument(std::string("only GGUF holds ") + info(type).name +
                                "; write FILE.gguf:TENSOR");
  });
}

void write_tensor(const std::string &address, const Array &array) {
  if (!array.is_row_major())
    throw std::logic_error(cannot_write(address) + ": the tensor is not row-major");
  check_fit(address, array.type, array.shape);
  const Address parts = split_address(address, false);
  if (!takes_a_tensor(parts.path))
    return replace_files({{parts.path, {npy_header(array.type, array.shape), array.bytes()}}});
  const auto lock = lock_beside(parts.path);
  // Another run may have added to it meanwhile.
  if (!parts.tensor) refuse_to_lose_tensors(parts.path);
  const FileBytes old =
      parts.tensor && would_replace(parts.path) ? read_file(parts.path) : FileBytes{};
  const std::string name = parts.tensor.value_or(kDefaultName);
  FileImage image = naming_file(parts.path, [&] {
    if (ends_in(parts.path, kNpz)) return FileImage{npz_with_tensor(old.view(), name, array), {}};
    return (ends_in(parts.path, kGguf) ? gguf_with_tensor : with_tensor)(old.view(), name, array);
  });
  image.payloads.insert(image.payloads.begin(), image.header);
  replace_files({{parts.path, image.payloads}});
}

}  // namespace widen::files
