#include "apps/files/safetensors.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace widen::files {
namespace {

using nlohmann::json;

constexpr int kLengthBytes = 8;
constexpr size_t kLongestHeader = 100'000'000;  // the format's own limit
constexpr std::string_view kMetadataKey = "__metadata__";

[[noreturn]] void refuse(const std::string &cause) {
  throw std::invalid_argument("the safetensors header is damaged: " + cause +
                              "; save or download the file again");
}

std::string_view header_of(std::string_view file) {
  require_bytes("the header", kLengthBytes, file.size());
  const uint64_t length = read_unsigned(file.substr(0, kLengthBytes));
  require_bytes("the header", length, file.size() - kLengthBytes);
  if (length > kLongestHeader) refuse("it is longer than 100 MB");
  return file.substr(kLengthBytes, length);
}

StoredTensor read_entry(const std::string &name, const json &entry, std::string_view data) {
  const auto refuse_entry = [&](const std::string &fault) {
    refuse("tensor " + printable(name) + " has " + fault);
  };
  const auto counts = [&](const std::string &key) -> Shape {
    const auto is_count = [](const json &each) {
      return each.is_number_unsigned() && each.get<uint64_t>() <= INT64_MAX;
    };
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array() ||
        !std::all_of(list->begin(), list->end(), is_count))
      refuse_entry("no valid " + key);
    return *list;
  };
  if (!entry.contains("dtype") || !entry["dtype"].is_string()) refuse_entry("no dtype");
  const Shape span = counts("data_offsets");
  if (span.size() != 2 || span[0] > span[1]) refuse_entry("data_offsets " + list_text(span));
  if (static_cast<uint64_t>(span[1]) > data.size())
    require_bytes("the data up to the end of tensor " + printable(name), span[1], data.size());

  StoredTensor tensor;
  tensor.name = name;
  tensor.shape = counts("shape");
  tensor.payload = data.substr(span[0], span[1] - span[0]);
  const std::string dtype = entry["dtype"];
  for (const StoredType &row : kStoredTypes) {
    if (dtype != row.safetensors) continue;
    tensor.set_type(row);
    return tensor;
  }
  tensor.type_name = lower_case(dtype);
  tensor.refusal =
      "it holds dtype " + printable(dtype) + ", which Widen cannot read; save it as F32";
  return tensor;
}

void refuse_overlaps(const StoredTensors &tensors) {
  std::vector<std::pair<const char *, const StoredTensor *>> starts;
  for (const StoredTensor &tensor : tensors) {
    if (!tensor.payload.empty()) starts.emplace_back(tensor.payload.data(), &tensor);
  }
  std::sort(starts.begin(), starts.end());
  for (size_t at = 1; at < starts.size(); ++at) {
    const StoredTensor &earlier = *starts[at - 1].second;
    if (starts[at].first >= earlier.payload.data() + earlier.payload.size()) continue;
    refuse("tensors " + printable(earlier.name) + " and " + printable(starts[at].second->name) +
           " overlap");
  }
}

}  // namespace

bool is_safetensors(std::string_view file) {
  const size_t first = file.find_first_not_of(" \t\r\n", kLengthBytes);
  // No header is so long as to need the length's last byte, which text would fill.
  return first < file.size() && file[first] == '{' &&
         (first == kLengthBytes || file[kLengthBytes - 1] == '\0');
}

StoredTensors read_safetensors(std::string_view file) {
  using Event = json::parse_event_t;
  constexpr int kDeepest = 8;
  const std::string_view header = header_of(file);
  if (!is_safetensors(file)) refuse("it is not a JSON object");
  StoredTensors tensors;
  std::string name;
  // Each entry is dropped once it is read, since a tree of a million would fill a gigabyte.
  const auto take_entry = [&](int depth, Event event, json &parsed) {
    if (depth > kDeepest) refuse("it is nested too deeply");
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
    if (event == Event::key) name = parsed;
    if (event == Event::key || name == kMetadataKey) return true;
    tensors.push_back(read_entry(name, parsed, file.substr(kLengthBytes + header.size())));
    return false;
  };
  if (!json::parse(header, take_entry, false).is_object()) refuse("it is not a JSON object");
  std::sort(tensors.begin(), tensors.end(),
            [](const auto &first, const auto &second) { return first.name < second.name; });
  if (const StoredTensor *twin = find_twin(tensors))
    refuse("two tensors are named " + printable(twin->name));
  refuse_overlaps(tensors);
  return tensors;
}

FileImage safetensors_with_tensor(std::string_view file, const std::string &name,
                                  const Array &array) {
  if (name == kMetadataKey)
    throw std::invalid_argument("safetensors reserves the name " + name + "; choose another");
  if (!is_utf8(name)) throw std::invalid_argument("the tensor's name is not UTF-8; choose another");
  std::map<std::string, std::string_view> payloads;
  json header;
  if (!file.empty()) {
    for (const StoredTensor &old : read_safetensors(file)) payloads[old.name] = old.payload;
    header = json::parse(header_of(file));
  }
  payloads[name] = array.bytes();
  header[name] = {{"dtype", stored_type(array.type, array.is_boolean).safetensors},
                  {"shape", array.shape}};

  FileImage image;
  size_t offset = 0;
  // The format allows no gaps, so only this order keeps every tensor aligned.
  for (const int trailing_zeros : {3, 2, 1, 0}) {
    for (const auto &[each, payload] : payloads) {
      if (__builtin_ctzll(payload.size() | 8) != trailing_zeros) continue;
      header[each]["data_offsets"] = {offset, offset + payload.size()};
      offset += image.payloads.emplace_back(payload).size();
    }
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');
  if (text.size() > kLongestHeader) {
    throw std::invalid_argument(
        "with tensor " + printable(name) +
        ", its header would pass the format's limit of 100 MB; write to another file");
  }
  image.header = unsigned_bytes(text.size(), kLengthBytes) + text;
  return image;
}

std::map<std::string, std::string> read_safetensors_index(std::string_view file) {
  const json whole = json::parse(file, nullptr, false);
  if (!whole.contains("weight_map") || !whole["weight_map"].is_object())
    throw std::invalid_argument("it is not the index of a checkpoint: JSON with a weight_map");
  std::map<std::string, std::string> shards;
  for (const auto &[tensor, named] : whole["weight_map"].items()) {
    const std::filesystem::path shard = named.is_string() ? named.get<std::string>() : "";
    // Messages will name the shard as it is, so it may hold no control character.
    if (shard.empty() || shard.is_absolute() || std::count(shard.begin(), shard.end(), "..") != 0 ||
        terminal_safe(shard.native()) != shard.native()) {
      throw std::invalid_argument("it puts tensor " + printable(tensor) + " in " +
                                  printable(shard.native()) + ", which is no file in its folder");
    }
    shards[tensor] = shard;
  }
  return shards;
}

}  // namespace widen::files
