#pragma once

#include <charconv>
#include <cstdint>
#include <cstring>

namespace widen::os {

// Moves past blanks and a decimal number, which is 0 if there is none. With a newer glibc, strtol
// would be a symbol that musl lacks.
inline int64_t read_number(const char *&text) {
  text += strspn(text, " \t+");
  int64_t number = 0;
  text = std::from_chars(text, text + strlen(text), number).ptr;
  return number;
}

}  // namespace widen::os
