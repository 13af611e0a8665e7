#include "apps/files/gguf.h"

#include <algorithm>
#include <stdexcept>

#include "apps/files/gguf_types.h"
#include "apps/files/near_names.h"
#include "apps/files/terminal_text.h"
#include "runtime/tables/spec.h"

namespace widen::files {
namespace {

std::string type_text(uint32_t id) {
  const char *name = gguf_type(id).name;
  return name != nullptr ? name : "unknown-" + std::to_string(id);
}

std::optional<uint32_t> id_of(widen_type type) {
  for (const GgufType &row : kGgufTypes) {
    if (row.type == (type == WIDEN_TF32 ? WIDEN_F32 : type)) return row.id;
  }
  return std::nullopt;
}

GgufHeader new_header() {
  // The format asks for this key wherever a tensor is quantized.
  constexpr std::string_view kTwo("\2\0\0\0", 4);
  GgufHeader header;
  header.keys.push_back({"general.quantization_version", GgufValue::kU32, kTwo});
  return header;
}

std::string string_bytes(std::string_view text) {
  return unsigned_bytes(text.size(), 8).append(text);
}

std::string_view padding(size_t length, uint64_t alignment) {
  static char zeros[kLargestGgufAlignment];  // not const, which would put them in the program
  return {zeros, -length % alignment};
}

// ggml needs the tensors in the order of their entries, with no gap but the padding.
FileImage image_of(const GgufHeader &header) {
  FileImage image;
  std::string &text = image.header;
  text = std::string(kGgufMagic) + unsigned_bytes(header.version, 4) +
         unsigned_bytes(header.tensors.size(), 8) + unsigned_bytes(header.keys.size(), 8);
  for (const GgufKey &key : header.keys)
    (text += string_bytes(key.name) + unsigned_bytes(static_cast<uint32_t>(key.type), 4)) +=
        key.bytes;
  uint64_t offset = 0;
  for (const GgufTensor &tensor : header.tensors) {
    text += string_bytes(tensor.name) + unsigned_bytes(tensor.shape.size(), 4);
    for (auto extent = tensor.shape.rbegin(); extent != tensor.shape.rend(); ++extent)
      text += unsigned_bytes(*extent, 8);
    text += unsigned_bytes(tensor.type_id, 4) + unsigned_bytes(offset, 8);
    const std::string_view gap = padding(tensor.payload.size(), header.alignment);
    image.payloads.insert(image.payloads.end(), {tensor.payload, gap});
    offset += tensor.payload.size() + gap.size();
  }
  image.payloads.insert(image.payloads.begin(), padding(text.size(), header.alignment));
  return image;
}

}  // namespace

Listing list_gguf(std::string_view file) {
  Listing listing;
  for (const GgufTensor &tensor : read_gguf_header(file).tensors)
    listing.push_back({std::string(tensor.name), type_text(tensor.type_id), tensor.shape});
  return listing;
}

StoredTensor parse_gguf(std::string_view file, const std::optional<std::string> &name) {
  const std::vector<GgufTensor> tensors = read_gguf_header(file).tensors;
  std::vector<std::string_view> names;
  names.reserve(tensors.size());
  for (const GgufTensor &tensor : tensors) names.push_back(tensor.name);
  const GgufTensor &tensor = tensors[find_tensor(
      name, names, "FILE.gguf", [&](size_t at) { return list_text(tensors[at].shape); })];
  const widen_type type = gguf_type(tensor.type_id).type;
  if (type == WIDEN_NO_TYPE) {
    throw std::invalid_argument("tensor " + printable(tensor.name) + " has type " +
                                type_text(tensor.type_id) +
                                ", which Widen cannot read; its block formats are " +
                                type_names([](const TypeInfo &t) { return t.is_block(); }).c_str());
  }
  checked_bytes(tensor.shape, info(type));
  StoredTensor stored{nullptr, 0, false, false, tensor.shape, tensor.payload};
  if (is_block(type)) {
    stored.block_type = type;
  } else {
    stored.type = &stored_type(type);
    stored.element_bytes = info(type).bytes();
  }
  return stored;
}

void require_fit_for_gguf(const std::string &name, widen_type type, const Shape &shape) {
  constexpr size_t kLongestName = 63;
  constexpr size_t kHighestRank = 4;
  if (name.size() > kLongestName || !is_utf8(name)) {
    throw std::invalid_argument("a tensor's name in GGUF is UTF-8 of up to " +
                                std::to_string(kLongestName) + " bytes; choose another");
  }
  if (is_type(type) && !id_of(type)) {
    throw std::invalid_argument(std::string("GGUF has no type ") + info(type).name +
                                "; write a .safetensors file, or choose another type with --out");
  }
  if (shape.size() > kHighestRank) {
    throw std::invalid_argument("shape " + list_text(shape) + " is past GGUF's limit of " +
                                std::to_string(kHighestRank) + " axes; write a .safetensors file");
  }
}

FileImage gguf_with_tensor(std::string_view file, const std::string &name, const Array &array) {
  require_fit_for_gguf(name, array.type, array.shape);
  GgufHeader header = file.empty() ? new_header() : read_gguf_header(file);
  auto &tensors = header.tensors;
  auto place = std::find_if(tensors.begin(), tensors.end(),
                            [&](const GgufTensor &tensor) { return tensor.name == name; });
  if (place == tensors.end()) place = tensors.emplace(place);
  // The gguf package cannot read a bf16 tensor that has no axis.
  *place = {name, *id_of(array.type), array.rank() > 0 ? array.shape : Shape{1}, array.bytes()};
  FileImage image = image_of(header);
  if (tensors.size() <= kMostGgufTensors && image.header.size() <= kLongestGgufHeader) return image;
  throw std::invalid_argument("with tensor " + printable(name) +
                              ", its header would pass Widen's limits; write to another file");
}

}  // namespace widen::files
