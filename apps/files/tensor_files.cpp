#include "apps/files/tensor_files.h"

#include <map>

#include "apps/files/gguf.h"
#include "apps/files/npy.h"
#include "apps/files/npz.h"
#include "apps/files/safetensors.h"
#include "apps/files/shard_index.h"

namespace widen::files {
namespace {

[[noreturn]] void refuse_format(std::string_view file, bool names_a_tensor) {
  if (file.empty()) throw std::invalid_argument("the file is empty; save or download it again");
  if (file.rfind("version https://git-lfs", 0) == 0) {
    throw std::invalid_argument("it is a Git LFS pointer; fetch the data with `git lfs pull`");
  }
  throw std::invalid_argument(names_a_tensor ? "it is not a safetensors file, nor a .npz or GGUF"
                                             : "it is neither a .npy nor a safetensors file, nor "
                                               "a .npz or GGUF; save it with numpy.save");
}

// An archive gives way to its member.
StoredTensor parse(FileBytes &bytes, const std::optional<std::string> &tensor) {
  const std::string_view file = bytes.view();
  if (is_zip(file)) return parse_npy((bytes = npy_in_npz(file, tensor)).view());
  if (is_npy(file) && !tensor) return parse_npy(file);
  if (is_gguf(file)) return parse_gguf(file, tensor);
  if (is_safetensors(file)) return parse_safetensors(file, tensor);
  if (!is_npy(file)) refuse_format(file, tensor.has_value());
  throw std::invalid_argument("it is a .npy file, whose one tensor has no name; leave out " +
                              printable(":" + *tensor));
}

Listing list_file(const std::string &path, FileBytes bytes = {}) {
  if (bytes.data == nullptr) bytes = read_file(path);
  const std::string_view file = bytes.view();
  return naming_file(path, [&] {
    if (is_zip(file)) return list_npz(file);
    if (is_npy(file)) return Listing{list_npy(file, file.size())};
    if (is_gguf(file)) return list_gguf(file);
    if (is_safetensors(file)) return list_safetensors(file);
    refuse_format(file, false);
  });
}

Listing list_index(const std::string &path) {
  const std::string index = read_text(path);
  std::map<std::string, std::map<std::string, ListedTensor>> shards;
  Listing listing;
  for (const auto &[tensor, shard] : naming_file(path, [&] { return all_shards(index); })) {
    const std::string shard_path = std::filesystem::path(path).replace_filename(shard);
    auto &held = shards[shard];
    if (held.empty()) {
      for (const ListedTensor &each : list_file(shard_path)) held[each.name] = each;
    }
    if (held.count(tensor) == 0) {
      throw std::invalid_argument(path + ": it puts tensor " + printable(tensor) + " in " +
                                  printable(shard) + ", which does not hold it");
    }
    listing.push_back(held[tensor]);
  }
  return listing;
}

}  // namespace

TensorFile::TensorFile(const std::string &address) : TensorFile(split_address(address, true), {}) {}

TensorFile::TensorFile(Address address, FileBytes bytes) : file_(std::move(bytes)) {
  if (ends_in(address.path, kIndex)) {
    const std::string index = read_text(address.path);
    address.path.replace_filename(
        naming_file(address.path, [&] { return find_shard(index, address.tensor); }));
    file_ = {};
  }
  path_ = address.path;
  if (file_.data == nullptr) file_ = read_file(path_);
  stored_ = naming_file(path_, [&] { return parse(file_, address.tensor); });
}

bool TensorFile::may_hold(widen_type raw_type) const {
  if (stored_.only_raw_type != WIDEN_NO_TYPE) return raw_type == stored_.only_raw_type;
  return is_type(raw_type) && info(raw_type).bytes() == stored_.element_bytes;
}

Array TensorFile::array(widen_type raw_type) const {
  return naming_file(path_, [&] { return decode(stored_, file_.data, raw_type); });
}

Listing list_tensors(const std::string &path, const FileBytes &bytes) {
  return ends_in(path, kIndex) ? list_index(path) : list_file(path, bytes);
}

}  // namespace widen::files
