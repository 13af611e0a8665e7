// Messages and statuses, with no allocation: the runtime links without libstdc++.
#pragma once

#include <cstddef>
#include <cstdio>

#include "runtime/include/widen_types.h"

// To MinGW's GCC, "printf" is Microsoft's old one, which C++ does not get.
#if defined(__MINGW_PRINTF_FORMAT)
#define WIDEN_PRINTF __MINGW_PRINTF_FORMAT
#else
#define WIDEN_PRINTF printf
#endif

namespace widen {

// A bounded string. Text past the end is dropped.
class Text {
 public:
  Text() { buffer_[0] = '\0'; }
  __attribute__((format(WIDEN_PRINTF, 2, 3))) Text &add(const char *format, ...);
  const char *c_str() const { return buffer_; }
  bool empty() const { return length_ == 0; }

 private:
  char buffer_[sizeof(widen_error::message)];
  size_t length_ = 0;
};

// Writes the message to `error`, if there is one, and returns `status`.
__attribute__((format(WIDEN_PRINTF, 3, 4), cold)) widen_status fail(widen_error *error,
                                                                    widen_status status,
                                                                    const char *format, ...);

#define WIDEN_INVALID(error, ...) ::widen::fail(error, WIDEN_INVALID_ARGUMENT, __VA_ARGS__)

#define WIDEN_TRY(call)                            \
  do {                                             \
    const widen_status try_status = (call);        \
    if (try_status != WIDEN_OK) return try_status; \
  } while (false)

// Copies a caller's struct, which starts with its size, into this release's form of it. Fields
// that the caller's release lacks are zeroed. Fields that this release lacks must be zero.
widen_status read_sized_bytes(const void *given, void *copy, size_t size, const char *name,
                              widen_error *error);

template <typename Struct>
widen_status read_sized(const Struct *given, Struct &copy, const char *name, widen_error *error) {
  return read_sized_bytes(given, &copy, sizeof(Struct), name, error);
}

}  // namespace widen
