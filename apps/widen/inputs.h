// Input files and their type flags.
#pragma once

#include <string>
#include <vector>

#include "apps/files/tensor_files.h"
#include "apps/widen/options.h"

namespace widen::cli {

using files::Array;
using Types = std::vector<widen_type>;

struct Input {
  const char *type_flag;  // for messages
  std::string address;
  widen_type type = WIDEN_NO_TYPE;
};

// The file's own values, or its raw elements as `input.type`. Without that, raw bytes take the one
// fp8 type among `hints`.
Array read_input(const Input &input, const Types &hints = {});

// The array as `input.type`, if that is given. The records of a block type lie along the last axis.
Array converted(const Input &input, const Array &array, const widen_context &context);

// As read_input, and then converted to `input.type`. Absent if there is no address.
Array load_input(const Input &input, const widen_context &context, const Types &hints = {});

// Refuses an input whose type fails `accept`, and names the flag that converts it.
void require_type(const Input &input, const Array &array, const char *role,
                  bool (*accept)(const TypeInfo &));

// load_input, for an operation that takes f32, f16 and bf16 alone.
Array load_floats(const Input &input, const char *role, const widen_context &context,
                  const Types &hints = {});

// For a file that has no flag to convert it.
void refuse_blocks(const std::string &address, const Array &array, const char *role);

// Says on standard error how many values a cast to `type` finds out of range.
void warn_of_range(const Input &input, const Array &array, widen_type type);

// As in options.h, each of the following writes into its argument.

// An empty value, as from an unset shell variable, must not pass for an omitted one.
Setter nonempty_setter(const std::string &name, std::string &value);

// `name` is a flag, or the name of a positional argument, which is then required.
void add_file_option(CLI::App &command, const std::string &name, std::string &address,
                     const std::string &help);

// The file and its type flag.
void add_input(CLI::App &command, const std::string &name, Input &input, const std::string &help);

// What every command that reads files says about them, followed by its examples.
std::string files_footer(const std::string &examples);

}  // namespace widen::cli
