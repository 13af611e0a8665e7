#include "apps/files/tensor_files.h"

#include "apps/files/address.h"
#include "apps/files/gguf.h"
#include "apps/files/npy.h"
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
  if (takes_a_tensor(path) || !would_replace(path)) return;
  const File old(path);
  const std::string_view file = old.bytes();
  if (is_npy(file) || !(is_zip(file) || is_gguf(file) || is_safetensors(file))) return;
  throw std::invalid_argument(cannot_write(path) +
                              ": its tensors would be lost; to keep them, name it as what it is "
                              "and write FILE:TENSOR, or else remove the file first");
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
  refuse_to_lose_tensors(path);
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
    return replace_files({{parts.path, {npy_header(array), array.bytes()}}});
  const auto lock = lock_beside(parts.path);
  std::optional<File> old;
  if (would_replace(parts.path)) old.emplace(parts.path);
  const auto with_tensor = ends_in(parts.path, kNpz)    ? npz_with_tensor
                           : ends_in(parts.path, kGguf) ? gguf_with_tensor
                                                        : safetensors_with_tensor;
  FileImage image = naming_file(parts.path, [&] {
    return with_tensor(old ? old->bytes() : "", parts.tensor.value_or(kDefaultName), array);
  });
  image.payloads.insert(image.payloads.begin(), image.header);
  replace_files({{parts.path, image.payloads}});
}

}  // namespace widen::files
