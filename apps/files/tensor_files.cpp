#include "apps/files/tensor_files.h"

#include <strings.h>

#include <filesystem>
#include <stdexcept>

#include "apps/files/npy.h"
#include "apps/files/npz.h"
#include "apps/files/safetensors.h"
#include "apps/files/shard_index.h"
#include "generators/compiler/output_files.h"

namespace widen::files {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSafetensors = ".safetensors";
constexpr std::string_view kNpz = ".npz";
constexpr std::string_view kIndex = ".index.json";

struct Address {
  fs::path path;
  std::optional<std::string> tensor;
};

fs::file_status status_of(const fs::path &path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

// In either case of letters.
bool ends_in(const std::string &name, std::string_view ending) {
  return name.size() >= ending.size() &&
         strncasecmp(name.c_str() + name.size() - ending.size(), ending.data(), ending.size()) == 0;
}

// Paths and tensor names may both hold colons. The path is the shortest that has a known ending or,
// for an input, is a file.
Address split_address(const std::string &address, bool is_input) {
  if (fs::exists(status_of(address))) return {address, {}};
  Address split{address, {}};
  for (size_t colon = address.find(':'); colon < address.size();
       colon = address.find(':', colon + 1)) {
    const std::string path = address.substr(0, colon);
    const fs::file_status status = status_of(path);
    if (ends_in(path, kSafetensors) || ends_in(path, kNpz) || ends_in(path, kIndex))
      return {path, address.substr(colon + 1)};
    if (is_input && !split.tensor && fs::exists(status) && !fs::is_directory(status))
      split = {path, address.substr(colon + 1)};
  }
  return split;
}

template <typename Work>
auto naming_file(const std::string &path, Work work) {
  try {
    return work();
  } catch (const std::invalid_argument &error) {
    throw std::invalid_argument(path + ": " + error.what());
  }
}

// An archive gives way to its member.
StoredTensor parse(FileBytes &bytes, const std::optional<std::string> &tensor) {
  const std::string_view file = bytes.view();
  if (is_zip(file)) return parse_npy((bytes = npy_in_npz(file, tensor)).view());
  if (is_npy(file) && !tensor) return parse_npy(file);
  if (is_safetensors(file)) return parse_safetensors(file, tensor);
  if (is_npy(file)) {
    throw std::invalid_argument("it is a .npy file, whose one tensor has no name; leave out " +
                                printable(":" + *tensor));
  }
  if (file.empty()) throw std::invalid_argument("the file is empty; save or download it again");
  if (file.rfind("version https://git-lfs", 0) == 0) {
    throw std::invalid_argument("it is a Git LFS pointer; fetch the data with `git lfs pull`");
  }
  throw std::invalid_argument(
      tensor ? "it is not a safetensors file, nor a .npz"
             : "it is neither a .npy nor a safetensors file, nor a .npz; save it with numpy.save");
}

// What the file is counts, and not what it is called.
void refuse_to_lose_tensors(const fs::path &path) {
  if (!would_replace(path)) return;
  const FileBytes old = read_file(path);
  const std::string_view file = old.view();
  const std::string refusal = "cannot write '" + path.string() + "'";
  const size_t count = naming_file(refusal + "; remove it first, since it is damaged", [&] {
    return is_npy(file)           ? 1
           : is_zip(file)         ? count_npz(file)
           : is_safetensors(file) ? count_safetensors(file)
                                  : 0;
  });
  if (count <= 1) return;
  const bool takes_a_tensor = ends_in(path, kSafetensors) || ends_in(path, kNpz);
  throw std::invalid_argument(
      refusal + ": it holds " + std::to_string(count) +
      " tensors, which would be lost; to keep them, " +
      (takes_a_tensor ? "write " + path.string() : "name it as what it is and write FILE") +
      ":TENSOR, or else remove the file first");
}

}  // namespace

TensorFile::TensorFile(const std::string &address) {
  Address parts = split_address(address, true);
  if (ends_in(parts.path, kIndex)) {
    const std::string index = read_text(parts.path);
    parts.path.replace_filename(
        naming_file(parts.path, [&] { return find_shard(index, parts.tensor); }));
  }
  path_ = parts.path;
  file_ = read_file(path_);
  stored_ = naming_file(path_, [&] { return parse(file_, parts.tensor); });
}

bool TensorFile::may_hold(widen_type raw_type) const {
  if (stored_.only_raw_type != WIDEN_NO_TYPE) return raw_type == stored_.only_raw_type;
  return is_type(raw_type) && info(raw_type).bytes() == stored_.element_bytes;
}

Array TensorFile::array(widen_type raw_type) const {
  return naming_file(path_, [&] { return decode(stored_, file_.data, raw_type); });
}

void check_destination(const std::string &address) {
  const auto refuse = [&](const std::string &cause) {
    throw std::invalid_argument("cannot write '" + address + "': " + cause);
  };
  const auto [path, tensor] = split_address(address, false);
  if (!path.has_filename() || fs::is_directory(status_of(path))) refuse("name a file");
  if (path.has_parent_path() && !fs::is_directory(status_of(path.parent_path()))) {
    refuse("there is no folder " + path.parent_path().string());
  }
  if (tensor && tensor->empty()) refuse("the tensor's name is missing after the colon");
  if (ends_in(path, kIndex)) refuse("an index is only read; name one of its .safetensors files");
  if (path.has_extension() && !ends_in(path, ".npy") && !ends_in(path, kSafetensors) &&
      !ends_in(path, kNpz)) {
    refuse("name a .npy or .safetensors file, or a .npz");
  }
  if (!tensor) refuse_to_lose_tensors(path);
}

void write_tensor(const std::string &address, const Array &array) {
  const Address parts = split_address(address, false);
  const bool zips = ends_in(parts.path, kNpz);
  if (!zips && !ends_in(parts.path, kSafetensors))
    return replace_files({{parts.path, {npy_header(array.type, array.shape), array.bytes()}}});
  const auto lock = lock_beside(parts.path);
  // Another run may have added to it meanwhile.
  if (!parts.tensor) refuse_to_lose_tensors(parts.path);
  const FileBytes old =
      parts.tensor && would_replace(parts.path) ? read_file(parts.path) : FileBytes{};
  const std::string name = parts.tensor.value_or("out");
  if (zips) {
    const std::string archive =
        naming_file(parts.path, [&] { return npz_with_tensor(old.view(), name, array); });
    return replace_files({{parts.path, {archive}}});
  }
  SafetensorsImage image =
      naming_file(parts.path, [&] { return with_tensor(old.view(), name, array); });
  image.payloads.insert(image.payloads.begin(), image.header);
  replace_files({{parts.path, image.payloads}});
}

}  // namespace widen::files
