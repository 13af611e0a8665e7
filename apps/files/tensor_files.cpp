#include "apps/files/tensor_files.h"

#include <filesystem>
#include <stdexcept>

#include "apps/files/npy.h"
#include "apps/files/safetensors.h"

namespace widen::files {
namespace {

namespace fs = std::filesystem;

const char *const kSafetensors = ".safetensors";

struct Address {
  fs::path path;
  std::optional<std::string> tensor;
};

fs::file_status status_of(const fs::path &path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

// Paths and tensor names may both hold colons.
Address split_address(const std::string &address) {
  const std::string marker = std::string(kSafetensors) + ":";
  const size_t found = address.find(marker);
  if (found == std::string::npos || fs::exists(status_of(address))) return {address, {}};
  const size_t name = found + marker.size();
  return {address.substr(0, name - 1), address.substr(name)};
}

template <typename Work>
auto naming_file(const std::string &path, Work work) {
  try {
    return work();
  } catch (const std::invalid_argument &error) {
    throw std::invalid_argument(path + ": " + error.what());
  }
}

StoredTensor parse(std::string_view file, const std::optional<std::string> &tensor) {
  if (is_npy(file) && !tensor) return parse_npy(file);
  if (is_safetensors(file)) return parse_safetensors(file, tensor);
  const auto starts_with = [file](std::string_view s) { return file.substr(0, s.size()) == s; };
  if (file.empty()) throw std::invalid_argument("the file is empty; save or download it again");
  if (starts_with("PK\3\4")) {
    throw std::invalid_argument(
        "it is a zip archive, such as .npz or .pt; save the tensor as .npy or safetensors");
  }
  if (starts_with("version https://git-lfs")) {
    throw std::invalid_argument("it is a Git LFS pointer; fetch the data with `git lfs pull`");
  }
  throw std::invalid_argument(
      tensor ? "it is not a safetensors file"
             : "it is neither a .npy nor a safetensors file; save it with numpy.save");
}

}  // namespace

TensorFile::TensorFile(const std::string &address) {
  const Address parts = split_address(address);
  path_ = parts.path;
  file_ = read_file(path_);
  stored_ = naming_file(path_, [&] { return parse(file_.view(), parts.tensor); });
}

Array TensorFile::array(widen_type raw_type) const {
  return naming_file(path_, [&] { return decode(stored_, file_.data, raw_type); });
}

void check_destination(const std::string &address) {
  const auto refuse = [&](const std::string &cause) {
    throw std::invalid_argument("cannot write '" + address + "': " + cause);
  };
  const auto [path, tensor] = split_address(address);
  if (!path.has_filename() || fs::is_directory(status_of(path))) refuse("name a file");
  if (path.has_parent_path() && !fs::is_directory(status_of(path.parent_path()))) {
    refuse("there is no folder " + path.parent_path().string());
  }
  if (tensor && tensor->empty()) refuse("the tensor's name is missing after the colon");
  if (path.has_extension() && path.extension() != ".npy" && path.extension() != kSafetensors) {
    refuse("name a .npy or .safetensors file");
  }
}

void write_tensor(const std::string &address, const Array &array) {
  const Address parts = split_address(address);
  if (!parts.tensor && parts.path.extension() != kSafetensors) {
    return replace_file(parts.path, {npy_header(array.type, array.shape), array.bytes()});
  }
  const auto lock = lock_beside(parts.path);
  const bool adds = parts.tensor && fs::is_regular_file(status_of(parts.path));
  const FileBytes old = adds ? read_file(parts.path) : FileBytes{};
  SafetensorsImage image = naming_file(
      parts.path, [&] { return with_tensor(old.view(), parts.tensor.value_or("out"), array); });
  image.payloads.insert(image.payloads.begin(), image.header);
  replace_file(parts.path, image.payloads);
}

}  // namespace widen::files
