#include "apps/files/stored_tensor.h"

#include <utf8.h>

#include <algorithm>

namespace widen::files {

bool is_utf8(std::string_view text) {
  return utf8::is_valid(text.begin(), text.end());
}

std::string terminal_safe(std::string_view text) {
  // The last two ranges break lines and change the direction of the text.
  const auto is_control = [](char32_t code) {
    return code < ' ' || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
  };
  // Without the blank, utfcpp 3 throws if the text ends within a character.
  std::u32string codes = utf8::utf8to32(utf8::replace_invalid(std::string(text) + ' ', '?'));
  codes.pop_back();
  std::replace_if(codes.begin(), codes.end(), is_control, '?');
  return utf8::utf32to8(codes);
}

std::string printable(std::string_view text) {
  constexpr size_t kLongest = 120;
  return "'" + terminal_safe(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace widen::files
