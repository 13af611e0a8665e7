#include "model_file.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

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

}  // namespace

ModelFile::ModelFile(const std::string &path) : header_(read_gguf(std::make_shared<File>(path))) {}

void ModelFile::require_known_keys(std::string_view prefix,
                                   const std::vector<KnownKey> &known) const {
  for (const GgufKey &key : header_.keys) {
    const std::string name(key.name);
    const auto is_it = [&](const KnownKey &each) {
      return fnmatch(each.pattern, name.c_str(), 0) == 0 &&
             (!each.only_value || number(name) == each.only_value);
    };
    if (name.rfind(prefix, 0) != 0 || std::any_of(known.begin(), known.end(), is_it)) continue;
    throw std::invalid_argument("the model's key " + printable(name) +
                                " may change its results, and widen-llm cannot follow it");
  }
}

const Weights *ModelFile::find_tensor(const std::string &name) const {
  for (const Weights &each : header_.tensors) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

size_t ModelFile::tensor_bytes() const {
  size_t bytes = 0;
  for (const Weights &each : header_.tensors) bytes += each.payload.size();
  return bytes;
}

double ModelFile::number(const std::string &name, std::optional<double> absent) const {
  const GgufKey *key = header_.find_key(name);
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
  const GgufKey *key = header_.find_key(name);
  if (key == nullptr && absent != nullptr) return absent;
  if (key == nullptr || key->type != GgufValue::kString) refuse_key(name, "a string");
  return key->bytes.substr(8);
}

std::string_view ModelFile::elements(const std::string &name, GgufValue type) const {
  const GgufKey *key = header_.find_key(name);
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
  const Weights *found = find_tensor(name);
  if (found == nullptr) throw std::invalid_argument("the model has no tensor " + name);
  const auto fits = [](int64_t has, int64_t wanted) {
    return wanted == 0 ? has > 0 : has == wanted;
  };
  if (!std::equal(found->shape.begin(), found->shape.end(), shape.begin(), shape.end(), fits)) {
    throw std::invalid_argument("tensor " + name + " has shape " + list_text(found->shape) +
                                ", but the model's keys ask for " + list_text(shape));
  }
  const widen_type type = found->type;
  if (!widen::is_block(type) && type != WIDEN_F32 && type != WIDEN_F16 && type != WIDEN_BF16) {
    throw std::invalid_argument("tensor " + name + " has type " + found->type_name +
                                ", which widen-llm cannot run");
  }
  used_.insert(name);
  return *found;
}

void ModelFile::require_all_tensors_used() const {
  for (const Weights &each : header_.tensors) {
    if (used_.count(each.name) != 0) continue;
    throw std::invalid_argument("the model has a tensor " + printable(each.name) +
                                ", which is no part of the plain llama architecture");
  }
}

}  // namespace llm
