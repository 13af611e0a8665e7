#include "runtime/tables/status.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace widen {

Text &Text::add(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int added = vsnprintf(buffer_ + length_, sizeof(buffer_) - length_, format, arguments);
  va_end(arguments);
  if (added > 0) length_ = std::min(length_ + added, sizeof(buffer_) - 1);
  return *this;
}

widen_status fail(widen_error *error, widen_status status, const char *format, ...) {
  if (error == nullptr) return status;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof(error->message), format, arguments);
  va_end(arguments);
  return status;
}

widen_status read_sized_bytes(const void *given, void *copy, size_t size, const char *name,
                              widen_error *error) {
  constexpr size_t kImplausibleSize = 4096;
  if (error != nullptr) error->message[0] = '\0';
  if (given == nullptr) return WIDEN_INVALID(error, "the %s pointer is NULL", name);
  const size_t given_size = *static_cast<const size_t *>(given);
  if (given_size <= sizeof(size_t) || given_size >= kImplausibleSize ||
      given_size % alignof(size_t) != 0) {
    return WIDEN_INVALID(error, "struct_size is %zu; set it to sizeof(%s)", given_size, name);
  }
  for (size_t i = size; i < given_size; ++i) {
    if (static_cast<const char *>(given)[i] != 0) {
      return WIDEN_INVALID(
          error, "%s sets a field from a later release; regenerate or upgrade this library", name);
    }
  }
  if (given_size < size) memset(copy, 0, size);
  memcpy(copy, given, std::min(size, given_size));
  return WIDEN_OK;
}

}  // namespace widen
