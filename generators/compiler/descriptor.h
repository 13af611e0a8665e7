// System calls that throw std::system_error.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace widen {

template <typename Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int opened) : number_(checked(opened)) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace widen
