#include "apps/files/safetensors.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "apps/files/near_names.h"

namespace widen::files {
namespace {

using nlohmann::json;

constexpr int kLengthBytes = 8;
constexpr const char *kMetadata = "__metadata__";

struct Entry {
  std::string dtype;
  Shape shape;
  std::string_view payload;
};

struct Contents {
  json metadata;
  std::map<std::string, Entry> entries;
};

[[noreturn]] void refuse_header(const std::string &cause) {
  throw std::invalid_argument("the safetensors header is damaged: " + cause +
                              "; save or download the file again");
}

json parse_json(std::string_view text) {
  constexpr size_t kLongestHeader = 100'000'000;  // the format's own limit
  constexpr int kDeepest = 8;
  if (text.size() > kLongestHeader) refuse_header("it is longer than 100 MB");
  // Copying or printing a JSON value recurses, so its depth is bounded first.
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
    if (depth > kDeepest) refuse_header("it is nested too deeply");
  }
  json header = json::parse(text, nullptr, false);
  if (!header.is_object()) refuse_header("it is not a JSON object");
  return header;
}

Shape read_numbers(const std::string &name, const json &entry, const char *key) {
  const auto is_count = [](const json &n) {
    return n.is_number_unsigned() && n <= INT64_MAX * 1UL;
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_count)) {
    refuse_header("tensor " + printable(name) + " has no valid " + key);
  }
  return list->get<Shape>();
}

Entry read_entry(const std::string &name, const json &entry, std::string_view data) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) {
    refuse_header("tensor " + printable(name) + " has no dtype");
  }
  const Shape offsets = read_numbers(name, entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    refuse_header("tensor " + printable(name) + " has data_offsets " + list_text(offsets));
  }
  require_bytes("the data up to the end of tensor " + printable(name), offsets[1], data.size());
  return {dtype->get<std::string>(), read_numbers(name, entry, "shape"),
          data.substr(offsets[0], offsets[1] - offsets[0])};
}

Contents read_contents(std::string_view file) {
  require_bytes("the header", kLengthBytes, file.size());
  const uint64_t length = read_unsigned(file.substr(0, kLengthBytes));
  file.remove_prefix(kLengthBytes);
  require_bytes("the header", length, file.size());
  const json header = parse_json(file.substr(0, length));
  Contents contents;
  for (auto item = header.begin(); item != header.end(); ++item) {
    if (item.key() == kMetadata) {
      contents.metadata = *item;
    } else {
      contents.entries[item.key()] = read_entry(item.key(), *item, file.substr(length));
    }
  }
  return contents;
}

const Entry &find_entry(const Contents &contents, const std::optional<std::string> &name) {
  const auto &entries = contents.entries;
  if (entries.empty()) throw std::invalid_argument("it holds no tensor");
  if (!name && entries.size() == 1) return entries.begin()->second;
  if (name && entries.count(*name) > 0) return entries.at(*name);

  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const auto &entry : entries) names.push_back(entry.first);
  std::string message = name ? "it has no tensor " + printable(*name) + "; the nearest names are:"
                             : "it holds " + std::to_string(names.size()) +
                                   " tensors; name one, as in FILE.safetensors:TENSOR, such as:";
  for (const std::string &near : near_names(name.value_or(""), names)) {
    message += "\n  " + printable(near) + " " + list_text(entries.at(near).shape);
  }
  throw std::invalid_argument(message);
}

// The largest power of two, up to 8, that divides the payload's length.
size_t alignment(const Entry &entry) {
  return size_t{1} << __builtin_ctzll(entry.payload.size() | 8);
}

}  // namespace

bool is_safetensors(std::string_view file) {
  return file.size() > kLengthBytes && file[kLengthBytes] == '{';
}

StoredTensor parse_safetensors(std::string_view file, const std::optional<std::string> &name) {
  const Contents contents = read_contents(file);
  const Entry &entry = find_entry(contents, name);
  const StoredType *type =
      std::find_if(std::begin(kStoredTypes), std::end(kStoredTypes),
                   [&](const StoredType &row) { return entry.dtype == row.safetensors; });
  if (type == std::end(kStoredTypes)) {
    throw std::invalid_argument("it holds dtype " + printable(entry.dtype) +
                                ", which Widen cannot read; save it as F32");
  }
  const size_t needed = checked_bytes(entry.shape, type->bytes);
  if (needed != entry.payload.size()) {
    refuse_header("shape " + list_text(entry.shape) + " needs " + std::to_string(needed) +
                  " bytes, but data_offsets give " + std::to_string(entry.payload.size()));
  }
  return {type, type->bytes, false, false, entry.shape, entry.payload};
}

SafetensorsImage with_tensor(std::string_view file, const std::string &name, const Array &array) {
  if (name == kMetadata) {
    throw std::invalid_argument("safetensors reserves the name " + name + "; choose another");
  }
  Contents contents = file.empty() ? Contents{} : read_contents(file);
  contents.entries[name] = {stored_type(array.type).safetensors, array.shape, array.bytes()};

  json header = json::object();
  if (!contents.metadata.is_null()) header[kMetadata] = contents.metadata;
  SafetensorsImage image;
  size_t offset = 0;
  // The format allows no gaps, so only this order keeps every tensor aligned.
  for (const size_t wanted : {8, 4, 2, 1}) {
    for (const auto &[key, entry] : contents.entries) {
      if (alignment(entry) != wanted) continue;
      const size_t end = offset + entry.payload.size();
      header[key] = {
          {"dtype", entry.dtype}, {"shape", entry.shape}, {"data_offsets", {offset, end}}};
      image.payloads.push_back(entry.payload);
      offset = end;
    }
  }
  try {
    image.header = header.dump();
  } catch (const json::type_error &) {
    throw std::invalid_argument("the tensor's name is not UTF-8; choose another");
  }
  image.header.append(-image.header.size() % 8, ' ');
  image.header.insert(0, unsigned_bytes(image.header.size(), kLengthBytes));
  return image;
}

}  // namespace widen::files
