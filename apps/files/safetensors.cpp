#include "apps/files/safetensors.h"

#include <algorithm>
#include <stdexcept>

#include "apps/files/near_names.h"
#include "apps/files/safetensors_header.h"

namespace widen::files {
namespace {

constexpr int kLengthBytes = 8;

SafetensorsHeader read_header(std::string_view file) {
  require_bytes("the header", kLengthBytes, file.size());
  const uint64_t length = read_unsigned(file.substr(0, kLengthBytes));
  file.remove_prefix(kLengthBytes);
  require_bytes("the header", length, file.size());
  return read_safetensors_header(file.substr(0, length), file.substr(length));
}

const StoredType *type_of(const SafetensorsEntry &entry) {
  for (const StoredType &row : kStoredTypes) {
    if (entry.dtype == row.safetensors) return &row;
  }
  return nullptr;
}

// The largest power of two, up to 8, that divides the payload's length.
size_t alignment(const SafetensorsEntry &entry) {
  return size_t{1} << __builtin_ctzll(entry.payload.size() | 8);
}

std::string member_text(const SafetensorsEntry &entry, size_t offset) {
  std::string text =
      json_string(entry.name) + R"(:{"dtype":)" + json_string(entry.dtype) + R"(,"shape":[)";
  for (const int64_t &extent : entry.shape)
    text += (&extent != entry.shape.data() ? "," : "") + std::to_string(extent);
  return text + R"(],"data_offsets":[)" + std::to_string(offset) + "," +
         std::to_string(offset + entry.payload.size()) + "]}";
}

}  // namespace

bool is_safetensors(std::string_view file) {
  const size_t first = file.find_first_not_of(" \t\r\n", kLengthBytes);
  // No header is so long as to need the length's last byte, which text would fill.
  return first < file.size() && file[first] == '{' &&
         (first == kLengthBytes || file[kLengthBytes - 1] == '\0');
}

size_t count_safetensors(std::string_view file) {
  return read_header(file).entries.size();
}

Listing list_safetensors(std::string_view file) {
  Listing listing;
  for (const SafetensorsEntry &entry : read_header(file).entries) {
    const StoredType *type = type_of(entry);
    listing.push_back(
        {entry.name, type != nullptr ? listed_name(*type) : lower_case(entry.dtype), entry.shape});
  }
  return listing;
}

StoredTensor parse_safetensors(std::string_view file, const std::optional<std::string> &name) {
  const auto entries = read_header(file).entries;
  std::vector<std::string_view> names;
  names.reserve(entries.size());
  for (const SafetensorsEntry &entry : entries) names.emplace_back(entry.name);
  const SafetensorsEntry &entry = entries[find_tensor(
      name, names, "FILE.safetensors", [&](size_t at) { return list_text(entries[at].shape); })];
  const StoredType *type = type_of(entry);
  if (type == nullptr) {
    throw std::invalid_argument("it holds dtype " + printable(entry.dtype) +
                                ", which Widen cannot read; save it as F32");
  }
  const size_t needed = checked_bytes(entry.shape, type->bytes);
  if (needed != entry.payload.size()) {
    refuse_safetensors_header("shape " + list_text(entry.shape) + " needs " +
                              std::to_string(needed) + " bytes, but data_offsets give " +
                              std::to_string(entry.payload.size()));
  }
  return {type, type->bytes, false, false, entry.shape, entry.payload};
}

FileImage with_tensor(std::string_view file, const std::string &name, const Array &array) {
  if (name == kMetadataKey) {
    throw std::invalid_argument("safetensors reserves the name " + name + "; choose another");
  }
  SafetensorsHeader old = file.empty() ? SafetensorsHeader{} : read_header(file);
  auto &entries = old.entries;
  auto place = std::partition_point(entries.begin(), entries.end(),
                                    [&](const auto &entry) { return entry.name < name; });
  if (place == entries.end() || place->name != name) place = entries.emplace(place);
  *place = {name, stored_type(array.type).safetensors, array.shape, array.bytes()};

  FileImage image{unsigned_bytes(0, kLengthBytes) + "{", {}};
  std::string &text = image.header;
  if (!old.metadata.empty())
    text += json_string(std::string(kMetadataKey)) + ":" + old.metadata + ",";
  size_t offset = 0;
  // The format allows no gaps, so only this order keeps every tensor aligned.
  for (const size_t wanted : {8, 4, 2, 1}) {
    for (const SafetensorsEntry &entry : entries) {
      if (alignment(entry) != wanted) continue;
      (text += member_text(entry, offset)) += ',';
      offset += entry.payload.size();
      // Neighbours are written as one piece, or a million of them would take seconds.
      std::string_view *last = image.payloads.empty() ? nullptr : &image.payloads.back();
      if (last != nullptr && last->data() + last->size() == entry.payload.data()) {
        *last = {last->data(), last->size() + entry.payload.size()};
      } else {
        image.payloads.push_back(entry.payload);
      }
    }
  }
  text.back() = '}';
  text.append(-text.size() % 8, ' ');
  if (text.size() - kLengthBytes > kLongestSafetensorsHeader) {
    throw std::invalid_argument(
        "with tensor " + printable(name) +
        ", its header would pass the format's limit of 100 MB; write to another file");
  }
  text.replace(0, kLengthBytes, unsigned_bytes(text.size() - kLengthBytes, kLengthBytes));
  return image;
}

}  // namespace widen::files
