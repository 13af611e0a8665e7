#include "apps/files/safetensors_header.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>

#include "apps/files/stored_tensor.h"

namespace widen::files {
namespace {

using nlohmann::json;

// Takes the parser's events as they come. A tree of a million tensors would fill a gigabyte.
class HeaderReader final : public json::json_sax_t {
 public:
  explicit HeaderReader(std::string_view data) : data_(data) {}

  SafetensorsHeader header;

  bool null() override { return value("null"); }
  bool boolean(bool truth) override { return value(truth ? "true" : "false"); }
  bool number_integer(int64_t number) override { return value(std::to_string(number)); }
  bool number_float(double /*number*/, const std::string &text) override { return value(text); }
  bool binary(binary_t & /*bytes*/) override { return false; }
  bool number_unsigned(uint64_t number) override {
    if (depth_ != kInList || list_ == nullptr || number > INT64_MAX)
      return value(std::to_string(number));
    list_->value().push_back(static_cast<int64_t>(number));
    return true;
  }
  bool string(std::string &text) override {
    if (depth_ == kInTensor && key_ == "dtype") dtype_ = text;
    return value(in_metadata_ ? json_string(text) : "");
  }

  bool key(std::string &text) override {
    if (depth_ == kInFile) {
      finish_tensor();
      in_metadata_ = text == kMetadataKey;
      if (in_metadata_) header.metadata.clear();
      if (!in_metadata_) name_ = text;
    } else if (in_metadata_) {
      value(json_string(text) + ':');
    }
    if (depth_ <= kInTensor) key_ = depth_ == kInTensor && !in_metadata_ ? text : "";
    return true;
  }

  bool start_object(size_t /*count*/) override { return (depth_ == 0 || value("{")) && descend(); }
  bool start_array(size_t /*count*/) override {
    if (!value("[")) return false;
    if (depth_ == kInTensor)
      list_ = key_ == "shape" ? &shape_ : key_ == "data_offsets" ? &offsets_ : nullptr;
    if (depth_ == kInTensor && list_ != nullptr) list_->emplace();
    return descend();
  }
  bool end_object() override { return ascend('}'); }
  bool end_array() override { return ascend(']'); }

  bool parse_error(size_t /*at*/, const std::string & /*token*/,
                   const json::exception & /*error*/) override {
    return false;
  }

 private:
  enum Depth { kInFile = 1, kInTensor, kInList, kDeepest = 8 };

  // The metadata is kept as text. In a list of counts, anything else spoils the list.
  bool value(const std::string &text) {
    if (list_ != nullptr) std::exchange(list_, nullptr)->reset();
    if (in_metadata_) {
      std::string &kept = header.metadata;
      if (!kept.empty() && strchr("{[:", kept.back()) == nullptr) kept += ',';
      kept += text;
    }
    return depth_ > 0;
  }

  bool descend() {
    if (++depth_ > kDeepest) refuse_safetensors_header("it is nested too deeply");
    return true;
  }

  bool ascend(char bracket) {
    list_ = nullptr;
    if (--depth_ == 0) finish_tensor();
    if (in_metadata_ && depth_ > 0) header.metadata += bracket;
    return true;
  }

  void finish_tensor() {
    if (!name_) return;
    const auto refuse = [&](const std::string &fault) {
      refuse_safetensors_header("tensor " + printable(*name_) + " has " + fault);
    };
    if (!dtype_) refuse("no dtype");
    if (!offsets_) refuse("no valid data_offsets");
    const Shape &span = *offsets_;
    if (span.size() != 2 || span[0] > span[1]) refuse("data_offsets " + list_text(span));
    if (static_cast<uint64_t>(span[1]) > data_.size())
      require_bytes("the data up to the end of tensor " + printable(*name_), span[1], data_.size());
    if (!shape_) refuse("no valid shape");
    header.entries.push_back({std::move(*name_), std::move(*dtype_), std::move(*shape_),
                              data_.substr(span[0], span[1] - span[0])});
    name_ = dtype_ = std::nullopt;
    shape_ = offsets_ = std::nullopt;
  }

  const std::string_view data_;
  int depth_ = 0;
  bool in_metadata_ = false;
  std::string key_;  // within a tensor
  std::optional<std::string> name_, dtype_;
  std::optional<Shape> shape_, offsets_;
  std::optional<Shape> *list_ = nullptr;  // the one of those that is being read
};

void refuse_overlaps(const std::deque<SafetensorsEntry> &entries) {
  std::vector<std::pair<const char *, const SafetensorsEntry *>> starts;
  for (const SafetensorsEntry &entry : entries) {
    if (!entry.payload.empty()) starts.emplace_back(entry.payload.data(), &entry);
  }
  std::sort(starts.begin(), starts.end());
  for (size_t at = 1; at < starts.size(); ++at) {
    const SafetensorsEntry &earlier = *starts[at - 1].second;
    if (starts[at].first >= earlier.payload.data() + earlier.payload.size()) continue;
    refuse_safetensors_header("tensors " + printable(earlier.name) + " and " +
                              printable(starts[at].second->name) + " overlap");
  }
}

void sort_by_name(std::deque<SafetensorsEntry> &entries) {
  const auto precedes = [](const auto &first, const auto &second) {
    return first.name < second.name;
  };
  if (!std::is_sorted(entries.begin(), entries.end(), precedes))
    std::sort(entries.begin(), entries.end(), precedes);
  const auto twin = std::adjacent_find(entries.begin(), entries.end(), std::not_fn(precedes));
  if (twin != entries.end())
    refuse_safetensors_header("two tensors are named " + printable(twin->name));
}

}  // namespace

SafetensorsHeader read_safetensors_header(std::string_view text, std::string_view data) {
  if (text.size() > kLongestSafetensorsHeader)
    refuse_safetensors_header("it is longer than 100 MB");
  HeaderReader reader(data);
  if (!json::sax_parse(text, &reader)) refuse_safetensors_header("it is not a JSON object");
  sort_by_name(reader.header.entries);
  refuse_overlaps(reader.header.entries);
  if (reader.header.metadata == "null") reader.header.metadata.clear();
  return std::move(reader.header);
}

void refuse_safetensors_header(const std::string &cause) {
  throw std::invalid_argument("the safetensors header is damaged: " + cause +
                              "; save or download the file again");
}

std::string json_string(const std::string &text) try {
  return json(text).dump();
} catch (const json::type_error &) {
  throw std::invalid_argument("the tensor's name is not UTF-8; choose another");
}

}  // namespace widen::files
