#include "apps/files/gguf.h"

#include <algorithm>
#include <stdexcept>

#include "apps/files/gguf_types.h"
#include "runtime/tables/spec.h"

namespace widen::files {
namespace {

constexpr uint64_t kMostKeys = 1 << 16;
constexpr uint64_t kLongestName = 65535;
constexpr int kDeepestArray = 8;

// Of each GgufValue. Only a string or an array can be longer.
constexpr uint64_t kLeastValueBytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

[[noreturn]] void refuse(const std::string &cause) {
  throw std::invalid_argument("the GGUF header is damaged: " + cause +
                              "; save or download the file again");
}

// Takes the header's fields one after another.
class FieldReader {
 public:
  explicit FieldReader(std::string_view file) : file_(file) {}

  size_t position() const { return position_; }
  std::string_view since(size_t start) const { return file_.substr(start, position_ - start); }

  std::string_view bytes(uint64_t count) {
    require_room(count);
    position_ += count;
    return since(position_ - count);
  }

  uint32_t u32() { return read_unsigned(bytes(4)); }
  uint64_t u64() { return read_unsigned(bytes(8)); }

  uint64_t count(const char *what, uint64_t limit, int width = 8) {
    const uint64_t value = read_unsigned(bytes(width));
    if (value <= limit) return value;
    refuse(std::string(what) + " is " + std::to_string(value) + ", past the limit of " +
           std::to_string(limit));
  }

  std::string_view name() { return bytes(count("the length of a name", kLongestName)); }

  GgufValue value_type() {
    const uint32_t id = u32();
    if (id >= std::size(kLeastValueBytes))
      refuse("a metadata value has the unknown type " + std::to_string(id));
    return static_cast<GgufValue>(id);
  }

  void skip_values(GgufValue type, uint64_t values, int depth = 0) {
    const uint64_t least = values * kLeastValueBytes[static_cast<uint32_t>(type)];
    require_room(least);
    if (type == GgufValue::kString) {
      while (values-- > 0) bytes(count("the length of a string", kLongestGgufHeader));
    } else if (type == GgufValue::kArray) {
      while (values-- > 0) skip_array(depth + 1);
    } else {
      bytes(least);
    }
  }

 private:
  void skip_array(int depth) {
    if (depth > kDeepestArray)
      refuse("arrays are nested past the limit of " + std::to_string(kDeepestArray));
    const GgufValue type = value_type();
    skip_values(type, count("the length of an array", kLongestGgufHeader), depth);
  }

  void require_room(uint64_t needed) const {
    const uint64_t left = file_.size() - position_;
    if (needed > left) require_bytes("the header's next field", needed, left);
    if (position_ + needed > kLongestGgufHeader)
      refuse("it is longer than the limit of " + std::to_string(kLongestGgufHeader) + " bytes");
  }

  std::string_view file_;
  size_t position_ = 0;
};

uint32_t read_version(FieldReader &fields) {
  fields.bytes(kGgufMagic.size());
  const uint32_t version = fields.u32();
  if (version == 2 || version == 3) return version;
  // Nothing else marks the byte order.
  if (version != 0 && version % (1 << 24) == 0) {
    throw std::invalid_argument(
        "it is a big-endian GGUF file; convert it with the gguf package's gguf-convert-endian");
  }
  throw std::invalid_argument("it has GGUF version " + std::to_string(version) +
                              ", and Widen reads versions 2 and 3");
}

GgufKey read_key(FieldReader &fields) {
  const std::string_view name = fields.name();
  const GgufValue type = fields.value_type();
  const size_t start = fields.position();
  fields.skip_values(type, 1);
  return {name, type, fields.since(start)};
}

uint64_t alignment_in(const GgufKey &key) {
  if (key.type != GgufValue::kU32) refuse("general.alignment is not a u32");
  const uint64_t alignment = read_unsigned(key.bytes);
  if (__builtin_popcountll(alignment) == 1 && alignment <= kLargestGgufAlignment) return alignment;
  refuse("general.alignment is " + std::to_string(alignment) + ", and not a power of two up to " +
         std::to_string(kLargestGgufAlignment));
}

// All but its offset, which comes next.
StoredTensor read_tensor(FieldReader &fields) {
  StoredTensor tensor;
  tensor.name = fields.name();
  tensor.shape.resize(fields.count("the rank of a tensor", WIDEN_MAX_RANK, 4));
  for (auto extent = tensor.shape.rbegin(); extent != tensor.shape.rend(); ++extent)
    *extent = static_cast<int64_t>(fields.count("an extent of a tensor", INT64_MAX));
  const GgufType type = gguf_type(tensor.gguf_type_id = fields.u32());
  tensor.type = type.type;
  tensor.type_name = type.name != nullptr ? type.name : "unknown-" + std::to_string(type.id);
  tensor.element_bytes = type.record_elements == 1 ? type.record_bytes : 0;
  if (type.type == WIDEN_NO_TYPE) {
    tensor.refusal = "tensor " + printable(tensor.name) + " has type " + tensor.type_name +
                     ", which Widen cannot read; its block formats are " +
                     type_names([](const TypeInfo &t) { return t.is_block(); }).c_str();
  }
  return tensor;
}

// Whether the header goes on with a tensor that would lie between these offsets.
bool has_entry(FieldReader fields, uint64_t least, uint64_t most) try {
  const bool is_named = !read_tensor(fields).name.empty();
  const uint64_t offset = fields.u64();
  return is_named && offset >= least && offset <= most;
} catch (const std::invalid_argument &) {
  return false;
}

// A type of unknown size takes at least a byte.
uint64_t least_bytes(const StoredTensor &tensor) {
  const GgufType type = gguf_type(tensor.gguf_type_id);
  const Shape &shape = tensor.shape;
  const bool is_empty = std::count(shape.begin(), shape.end(), 0) > 0;
  if (type.record_bytes == 0) return is_empty ? 0 : 1;
  const auto refuse_shape = [&](const std::string &fault) {
    refuse("tensor " + printable(tensor.name) + " has shape " + list_text(shape) + fault);
  };
  if ((shape.empty() ? 1 : shape.back()) % type.record_elements != 0) {
    refuse_shape(std::string(", but the last axis of ") + type.name + " is a multiple of " +
                 std::to_string(type.record_elements));
  }
  if (is_empty) return 0;
  int64_t bytes = type.record_bytes;
  for (const int64_t &extent : shape) {
    const int64_t factor = &extent == &shape.back() ? extent / type.record_elements : extent;
    if (__builtin_mul_overflow(bytes, factor, &bytes))
      refuse_shape(", which is too large for any file");
  }
  return bytes;
}

void place(StoredTensor &tensor, uint64_t offset, uint64_t alignment, std::string_view data) {
  if (offset % alignment != 0) {
    refuse("tensor " + printable(tensor.name) + " has offset " + std::to_string(offset) +
           ", which is no multiple of the alignment, " + std::to_string(alignment));
  }
  const uint64_t bytes = least_bytes(tensor);
  if (offset + bytes > data.size()) {
    require_bytes("the data up to the end of tensor " + printable(tensor.name), offset + bytes,
                  data.size());
  }
  tensor.payload = data.substr(offset, bytes);
}

// Refuses overlaps and, as ggml does, gaps. Gives each tensor of unknown size all the room that it
// has. Returns the least offset that another tensor could have.
uint64_t separate(StoredTensors &tensors, uint64_t alignment, std::string_view data) {
  std::vector<std::pair<uint64_t, StoredTensor *>> starts;
  for (StoredTensor &tensor : tensors) {
    if (!tensor.payload.empty()) starts.emplace_back(tensor.payload.data() - data.data(), &tensor);
  }
  std::sort(starts.begin(), starts.end());
  uint64_t end = 0;
  StoredTensor *last = nullptr;
  const auto give_room = [&](uint64_t until) {
    if (last == nullptr || gguf_type(last->gguf_type_id).record_bytes != 0) return false;
    last->payload = data.substr(0, until).substr(last->payload.data() - data.data());
    return true;
  };
  for (const auto &[offset, tensor] : starts) {
    if (offset < end)
      refuse("tensors " + printable(last->name) + " and " + printable(tensor->name) + " overlap");
    if (!give_room(offset) && offset > end) {
      refuse("there is a gap of " + std::to_string(offset - end) + " bytes before tensor " +
             printable(tensor->name));
    }
    last = tensor;
    end = offset + tensor->payload.size() + -tensor->payload.size() % alignment;
  }
  give_room(data.size());
  return end;
}

}  // namespace

const GgufKey *GgufHeader::find_key(std::string_view name) const {
  const auto found =
      std::find_if(keys.begin(), keys.end(), [&](const GgufKey &key) { return key.name == name; });
  return found != keys.end() ? &*found : nullptr;
}

bool is_gguf(std::string_view file) {
  return file.substr(0, kGgufMagic.size()) == kGgufMagic;
}

GgufHeader read_gguf_header(std::string_view file) {
  if (!is_gguf(file)) throw std::invalid_argument("it is not a GGUF file");
  FieldReader fields(file);
  GgufHeader header;
  header.version = read_version(fields);
  const uint64_t tensors = fields.count("the number of tensors", kMostGgufTensors);
  const uint64_t keys = fields.count("the number of metadata keys", kMostKeys);

  // The lists grow with what has been read, never with what a count claims.
  while (header.keys.size() < keys) {
    const GgufKey &key = header.keys.emplace_back(read_key(fields));
    if (key.name == "general.alignment") header.alignment = alignment_in(key);
  }
  std::vector<uint64_t> offsets;
  while (header.tensors.size() < tensors) {
    header.tensors.push_back(read_tensor(fields));
    offsets.push_back(fields.count("the offset of a tensor", INT64_MAX));
  }
  if (const GgufKey *twin = find_twin(header.keys))
    refuse("two metadata keys are named " + printable(twin->name));
  if (const StoredTensor *twin = find_twin(header.tensors))
    refuse("two tensors are named " + printable(twin->name));

  // A file with no data may end before the padding.
  const size_t start = fields.position() + -fields.position() % header.alignment;
  const std::string_view data = file.substr(std::min(start, file.size()));
  for (size_t at = 0; at < tensors; ++at)
    place(header.tensors[at], offsets[at], header.alignment, data);
  // With too low a count, the data would seem to start early, and every tensor would be wrong.
  if (has_entry(fields, separate(header.tensors, header.alignment, data), data.size()))
    refuse("it counts " + std::to_string(tensors) + " tensors, but describes more");
  return header;
}

}  // namespace widen::files
