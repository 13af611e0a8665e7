// Input files and their type flags.
#pragma once

#include <string>

#include "apps/files/tensor_files.h"

namespace widen::cli {

using files::Array;

struct Input {
  const char *type_flag;  // for messages
  std::string address;
  widen_type type = WIDEN_NO_TYPE;
};

// The file's own values, or its raw elements as `input.type`. Without that, they take the one type
// of `hints` that .npy would have saved in this form.
Array read_input(const Input &input, std::initializer_list<widen_type> hints = {});

// As read_input, and then converted to `input.type`. Absent if there is no address.
Array load_input(const Input &input, const widen_context &context,
                 std::initializer_list<widen_type> hints = {});

// Refuses an input whose type fails `accept`, and names the flag that converts it.
void require_type(const Input &input, const Array &array, const char *role,
                  bool (*accept)(const TypeInfo &));

// Casts into a new row-major array. Says on standard error how many values were out of range.
Array cast_input(const std::string &address, const Array &array, widen_type type,
                 const widen_context &context, std::string *kernel = nullptr);

}  // namespace widen::cli
