// The JSON header of a safetensors file.
#pragma once

#include <deque>

#include "apps/files/array.h"

namespace widen::files {

inline constexpr size_t kLongestSafetensorsHeader = 100'000'000;  // the format's own limit
inline constexpr std::string_view kMetadataKey = "__metadata__";

struct SafetensorsEntry {
  std::string name, dtype;
  Shape shape;
  std::string_view payload;
};

struct SafetensorsHeader {
  std::string metadata;                  // as JSON; empty if there is none
  std::deque<SafetensorsEntry> entries;  // by name
};

// `data` is what follows the header. Throws std::invalid_argument for anything wrong with it.
SafetensorsHeader read_safetensors_header(std::string_view text, std::string_view data);

[[noreturn]] void refuse_safetensors_header(const std::string &cause);

// Throws std::invalid_argument unless `text` is UTF-8.
std::string json_string(const std::string &text);

}  // namespace widen::files
