#include "model_file.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "apps/files/address.h"
#include "apps/files/gguf_types.h"
#include "apps/files/stored_tensor.h"

namespace llm {

using namespace widen::files;

namespace {

[[noreturn]] void refuse_key(const std::string &name, const char *wanted) {
  throw std::invalid_argument("the model's key " + name + " is missing, or is not " + wanted);
}

template <typename Value>
Value read_as(std::string_view bytes) {
  Value value;
  memcpy(&value, bytes.data(), sizeof(value));
  return value;
}

template <typename Named>
const Named *find_named(const std::vector<Named> &all, const std::string &name) {
  const auto is_it = [&](const Named &each) { return each.name == name; };
  const auto found = std::find_if(all.begin(), all.end(), is_it);
  return found != all.end() ? &*found : nullptr;
}

}  // namespace

ModelFile::ModelFile(const std::string &path)
    : file_(read_file(path)),
      header_(naming_file(path, [&] { return read_gguf_header(file_.view()); })) {}

const GgufKey *ModelFile::find_key(const std::string &name) const {
  return find_named(header_.keys, name);
}

const GgufTensor *ModelFile::find_tensor(const std::string &name) const {
  return find_named(header_.tensors, name);
}

double ModelFile::number(const std::string &name, std::optional<double> absent) const {
  const GgufKey *key = find_key(name);
  if (key == nullptr && absent) return *absent;
  switch (key != nullptr ? key->type : GgufValue::kString) {
    case GgufValue::kString:
    case GgufValue::kArray: refuse_key(name, "a number");
    case GgufValue::kF32: return read_as<float>(key->bytes);
    case GgufValue::kF64: return read_as<double>(key->bytes);
    // No key that is read here may be negative, so a signed one only comes out too large.
    default: return static_cast<double>(read_unsigned(key->bytes));
  }
}

int64_t ModelFile::count(const std::string &name, std::optional<int64_t> absent) const {
  const double value = number(name, absent);
  if (!(value >= 1 && value <= INT32_MAX)) refuse_key(name, "from 1 to 2147483647");
  return static_cast<int64_t>(value);
}

std::string_view ModelFile::text(const std::string &name, const char *absent) const {
  const GgufKey *key = find_key(name);
  if (key == nullptr && absent != nullptr) return absent;
  if (key == nullptr || key->type != GgufValue::kString) refuse_key(name, "a string");
  return key->bytes.substr(8);
}

std::string_view ModelFile::elements(const std::string &name, GgufValue type) const {
  const GgufKey *key = find_key(name);
  if (key == nullptr || key->type != GgufValue::kArray || read_as<GgufValue>(key->bytes) != type)
    refuse_key(name, type == GgufValue::kString ? "a list of strings" : "a list of i32");
  return key->bytes.substr(12);
}

std::vector<std::string_view> ModelFile::texts(const std::string &name) const {
  std::vector<std::string_view> all;
  for (std::string_view rest = elements(name, GgufValue::kString); !rest.empty();)
    rest.remove_prefix(8 + all.emplace_back(rest.substr(8, read_as<uint64_t>(rest))).size());
  return all;
}

std::vector<int32_t> ModelFile::integers(const std::string &name) const {
  const std::string_view bytes = elements(name, GgufValue::kI32);
  std::vector<int32_t> all(bytes.size() / 4);
  bytes.copy(reinterpret_cast<char *>(all.data()), bytes.size());
  return all;
}

Weights ModelFile::tensor(const std::string &name, const Shape &shape) {
  const GgufTensor *found = find_tensor(name);
  if (found == nullptr) throw std::invalid_argument("the model has no tensor " + name);
  const auto fits = [](int64_t has, int64_t wanted) {
    return wanted == 0 ? has > 0 : has == wanted;
  };
  if (!std::equal(found->shape.begin(), found->shape.end(), shape.begin(), shape.end(), fits)) {
    throw std::invalid_argument("tensor " + name + " has shape " + list_text(found->shape) +
                                ", but the model's keys ask for " + list_text(shape));
  }
  const GgufType type = gguf_type(found->type_id);
  if (!widen::is_block(type.type) && (!widen::is_float(type.type) || type.type == WIDEN_F64)) {
    throw std::invalid_argument(
        "tensor " + name + " has type " +
        (type.name != nullptr ? type.name : std::to_string(found->type_id)) +
        ", which widen-llm cannot run");
  }
  used_.insert(name);
  return {type.type, found->shape, found->payload, file_.is_mapped};
}

void ModelFile::require_all_tensors_used() const {
  for (const GgufTensor &each : header_.tensors) {
    if (used_.count(each.name) != 0) continue;
    throw std::invalid_argument("the model has a tensor " + printable(each.name) +
                                ", which is no part of the plain llama architecture");
  }
}

}  // namespace llm
