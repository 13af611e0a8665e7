#include "apps/files/gguf.h"

#include <algorithm>
#include <stdexcept>

#include "apps/files/address.h"
#include "apps/files/gguf_types.h"
#include "runtime/tables/spec.h"

namespace widen::files {
namespace {

GgufHeader read_part(const std::shared_ptr<const File> &file) {
  GgufHeader header = naming_file(file->path, [&] { return read_gguf_header(file->bytes()); });
  header.file = file;
  for (StoredTensor &tensor : header.tensors) tensor.file = file;
  return header;
}

// 0 if the key is absent.
uint64_t count_in(const GgufHeader &header, std::string_view name) {
  const GgufKey *key = header.find_key(name);
  return key != nullptr && key->bytes.size() <= 8 ? read_unsigned(key->bytes) : 0;
}

// How a part's name ends. `number` counts from 0.
std::string part_ending(uint64_t number, uint64_t parts) {
  return Text().add("-%05ju-of-%05ju.gguf", uintmax_t{number + 1}, uintmax_t{parts}).c_str();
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
  for (const StoredTensor &tensor : header.tensors) {
    text += string_bytes(tensor.name) + unsigned_bytes(tensor.shape.size(), 4);
    for (auto extent = tensor.shape.rbegin(); extent != tensor.shape.rend(); ++extent)
      text += unsigned_bytes(*extent, 8);
    text += unsigned_bytes(tensor.gguf_type_id, 4) + unsigned_bytes(offset, 8);
    const std::string_view gap = padding(tensor.payload.size(), header.alignment);
    image.payloads.insert(image.payloads.end(), {tensor.payload, gap});
    offset += tensor.payload.size() + gap.size();
  }
  image.payloads.insert(image.payloads.begin(), padding(text.size(), header.alignment));
  return image;
}

}  // namespace

GgufHeader read_gguf(const std::shared_ptr<const File> &file) {
  GgufHeader model = read_part(file);
  const uint64_t parts = count_in(model, "split.count");
  if (parts <= 1) return model;
  const auto refuse = [&](const std::string &fault) {
    throw std::invalid_argument(file->path + " is one of " + std::to_string(parts) +
                                " parts of a model, but " + fault);
  };
  const std::string ending = part_ending(count_in(model, "split.no"), parts);
  if (!ends_in(file->path, ending)) refuse("its name does not end in " + ending + "; rename it");
  for (uint64_t number = 0; number < parts; ++number) {
    std::string path = file->path;
    path.replace(path.size() - ending.size(), 6, part_ending(number, parts), 0, 6);
    if (!std::filesystem::exists(path)) refuse(path + " is missing");
    GgufHeader part = read_part(std::make_shared<File>(path, file->access));
    if (count_in(part, "split.no") != number || count_in(part, "split.count") != parts)
      refuse(path + " is not the part that its name says");
    if (number == 0) {
      model = std::move(part);
    } else {
      model.tensors.insert(model.tensors.end(), part.tensors.begin(), part.tensors.end());
    }
  }
  if (const StoredTensor *twin = find_twin(model.tensors))
    refuse("two parts hold tensor " + printable(twin->name));
  const uint64_t total = count_in(model, "split.tensors.count");
  if (total != 0 && total != model.tensors.size()) {
    refuse("they hold " + std::to_string(model.tensors.size()) + " tensors, and not " +
           std::to_string(total));
  }
  return model;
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
                            [&](const StoredTensor &tensor) { return tensor.name == name; });
  if (place == tensors.end() && count_in(header, "split.count") > 1) {
    throw std::invalid_argument("it is one part of a model, so it takes no new tensor " +
                                printable(name) + "; name the part that holds it, or another file");
  }
  if (place == tensors.end()) place = tensors.emplace(place);
  place->name = name;
  place->gguf_type_id = *id_of(array.type);
  // The gguf package cannot read a bf16 tensor that has no axis.
  place->shape = array.rank() > 0 ? array.shape : Shape{1};
  place->payload = array.bytes();
  FileImage image = image_of(header);
  if (tensors.size() <= kMostGgufTensors && image.header.size() <= kLongestGgufHeader) return image;
  throw std::invalid_argument("with tensor " + printable(name) +
                              ", its header would pass Widen's limits; write to another file");
}

}  // namespace widen::files
