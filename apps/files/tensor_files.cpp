#include "apps/files/tensor_files.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "apps/files/gguf.h"
#include "apps/files/npy.h"
#include "apps/files/safetensors.h"

namespace widen::files {
namespace {

StoredTensors list_file(const std::string &path, Access access) {
  const auto file = std::make_shared<const File>(path, access);
  const std::string_view bytes = file->bytes();
  if (is_gguf(bytes)) return read_gguf(file).tensors;
  StoredTensors tensors = naming_file(path, [&] {
    if (is_zip(bytes)) return read_npz(bytes);
    if (is_npy(bytes)) return StoredTensors{read_npy(bytes, bytes.size())};
    if (is_safetensors(bytes)) return read_safetensors(bytes);
    if (bytes.empty()) throw std::invalid_argument("the file is empty; save or download it again");
    if (bytes.rfind("version https://git-lfs", 0) == 0)
      throw std::invalid_argument("it is a Git LFS pointer; fetch the data with `git lfs pull`");
    throw std::invalid_argument(
        "it is neither a .npy nor a safetensors file, nor a .npz or GGUF; save it with numpy.save");
  });
  for (StoredTensor &tensor : tensors) tensor.file = file;
  return tensors;
}

// If the index has the `wanted` tensor, this gives that alone, and opens no other shard.
StoredTensors list_index(const std::string &path, Access access, const std::string &wanted = "") {
  const std::string text = read_text(path);
  auto index = naming_file(path, [&] { return read_safetensors_index(text); });
  if (index.count(wanted) != 0 && !wanted.empty()) index = {{wanted, index.at(wanted)}};
  std::map<std::string, std::map<std::string, StoredTensor>> shards;
  StoredTensors tensors;
  for (const auto &[tensor, shard] : index) {
    auto &held = shards[shard];
    if (held.empty()) {
      const std::string shard_path = std::filesystem::path(path).replace_filename(shard);
      for (const StoredTensor &each : list_file(shard_path, access)) held[each.name] = each;
    }
    if (held.count(tensor) == 0) {
      throw std::invalid_argument(path + ": it puts tensor " + printable(tensor) + " in " +
                                  printable(shard) + ", which does not hold it");
    }
    tensors.push_back(held[tensor]);
  }
  return tensors;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  constexpr size_t kCompared = 200;  // the cost is quadratic
  from = from.substr(0, kCompared);
  to = to.substr(0, kCompared);
  size_t row[kCompared + 1];
  std::iota(row, row + to.size() + 1, 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < to.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row[to.size()];
}

// A line for each of the few tensors whose names are nearest.
std::string near_names(const StoredTensors &tensors, const std::string &typed) {
  constexpr size_t kListed = 5;
  // A name that holds the typed text comes first: people leave out prefixes.
  std::vector<std::tuple<bool, size_t, const StoredTensor *>> ranked;
  for (const StoredTensor &each : tensors) {
    ranked.emplace_back(each.name.find(typed) == std::string::npos, edit_distance(typed, each.name),
                        &each);
  }
  std::sort(ranked.begin(), ranked.end());
  ranked.resize(std::min(ranked.size(), kListed));
  std::string lines;
  for (const auto &[lacks_text, distance, tensor] : ranked)
    lines += "\n  " + printable(tensor->name) + " " + list_text(tensor->shape);
  return lines;
}

}  // namespace

StoredTensors list_tensors(const std::string &path, Access access) {
  return ends_in(path, kIndex) ? list_index(path, access) : list_file(path, access);
}

StoredTensor find_tensor(const std::string &address) {
  const Address parts = split_address(address, true);
  const std::string path = parts.path;
  const std::string name = parts.tensor.value_or("");
  const StoredTensors tensors =
      ends_in(path, kIndex) ? list_index(path, Access::kMap, name) : list_file(path, Access::kMap);
  if (tensors.empty()) throw std::invalid_argument(path + ": it holds no tensor");
  if (!parts.tensor) {
    if (tensors.size() == 1) return tensors.front();
    throw std::invalid_argument(path + ": it holds " + std::to_string(tensors.size()) +
                                " tensors; name one, as in " + path +
                                ":TENSOR, such as:" + near_names(tensors, ""));
  }
  if (is_npy(tensors.front().file->bytes())) {
    throw std::invalid_argument(path + ": it is a .npy file, whose one tensor has no name; leave " +
                                "out " + printable(":" + name));
  }
  // As in NumPy, a member of an archive may be named with its ending.
  for (const char *ending : {".npy", ""}) {
    for (const StoredTensor &each : tensors) {
      if (each.name + (each.inflate ? ending : "") == name) return each;
    }
  }
  throw std::invalid_argument(path + ": it has no tensor " + printable(name) +
                              "; the nearest names are:" + near_names(tensors, name));
}

Array read_array(const StoredTensor &stored, widen_type type) {
  return naming_file(stored.file->path, [&] {
    if (!stored.inflate) return decode(stored, stored.file->take(stored.payload), type);
    stored.file->require_unchanged();
    const auto npy = std::make_shared<std::string>(stored.inflate());
    const StoredTensor member = read_npy(*npy, npy->size());
    return decode(member, {npy, const_cast<char *>(member.payload.data())}, type);
  });
}

}  // namespace widen::files
