#include "apps/files/terminal_text.h"

#include <optional>

namespace widen::files {
namespace {

// Takes a character off the front, or one byte if no character starts there.
std::optional<char32_t> take_character(std::string_view &text) {
  constexpr char32_t kLeast[] = {0, 0x80, 0x800, 0x10000};
  const unsigned char first = text.front();
  text.remove_prefix(1);
  if (first < 0x80) return first;
  const size_t more = first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : 1;
  if (first < 0xC0 || first >= 0xF8 || text.size() < more) return std::nullopt;
  char32_t code = first & (0x3F >> more);
  for (const unsigned char next : text.substr(0, more)) {
    if (next >> 6 != 2) return std::nullopt;
    code = code << 6 | (next & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kLeast[more] || code > 0x10FFFF || is_surrogate) return std::nullopt;
  text.remove_prefix(more);
  return code;
}

// The last two ranges break lines and change the direction of the text.
bool is_control(char32_t code) {
  return code < ' ' || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text)) return false;
  }
  return true;
}

std::string terminal_safe(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view before = text;
    const std::optional<char32_t> code = take_character(text);
    shown += code && !is_control(*code) ? before.substr(0, before.size() - text.size()) : "?";
  }
  return shown;
}

std::string printable(std::string_view text) {
  constexpr size_t kLongest = 120;
  return "'" + terminal_safe(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace widen::files
