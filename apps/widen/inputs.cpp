#include "apps/widen/inputs.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <set>
#include <stdexcept>

#include "apps/files/address.h"
#include "apps/files/array_text.h"
#include "apps/harness/cast/problem.h"
#include "apps/widen/kernel_calls.h"
#include "generators/ops/spec_parser.h"
#include "runtime/tables/row_spec.h"

namespace widen::cli {
namespace {

// Without a flag, V2 is bf16, and V1 is the one fp8 type among the hints.
widen_type raw_type(const Input &input, const files::StoredTensor &stored, const Types &hints) {
  if (is_type(input.type) && info(input.type).bytes() == stored.element_bytes) return input.type;
  std::set<widen_type> hinted;
  for (const widen_type type : hints) {
    if (type == WIDEN_E4M3 || type == WIDEN_E5M2) hinted.insert(type);
  }
  if (is_type(stored.type)) hinted = {stored.type};
  if (input.type == WIDEN_NO_TYPE && hinted.size() == 1) return *hinted.begin();

  const std::string flag = input.type_flag;
  throw std::invalid_argument(
      input.address + " holds raw " + std::to_string(stored.element_bytes) + "-byte elements" +
      (is_type(input.type) ? std::string(", which cannot be ") + info(input.type).name : "") +
      "; name their type with " + flag +
      (stored.element_bytes == 2 ? " bf16" : " e4m3 or " + flag + " e5m2"));
}

}  // namespace

Array read_input(const Input &input, const Types &hints) {
  const files::StoredTensor stored = files::find_tensor(input.address);
  return files::read_array(stored, stored.is_raw ? raw_type(input, stored, hints) : stored.type);
}

Array converted(const Input &input, const Array &array, const widen_context &context) {
  if (input.type == WIDEN_NO_TYPE || input.type == array.type) return array;
  Spec cast;
  cast.kind = kCast;
  cast.in = array.type;
  cast.out = input.type;
  Array result = files::naming_file(
      input.address, [&] { return Array::allocate(completed(cast).out, array.shape); });
  // Up to this size, scalar code is done before a kernel could be compiled.
  constexpr int64_t kScalarElements = 1 << 23;
  widen_context converter = context;
  if (array.elements() <= kScalarElements) converter.target = WIDEN_TARGET_REFERENCE;
  harness::CastProblem problem;
  problem.in = harness::Tensor(array);
  problem.out = harness::Tensor(result);
  call(problem, converter);
  warn_of_range(input, array, input.type);
  return result;
}

Array load_input(const Input &input, const widen_context &context, const Types &hints) {
  return input.address.empty() ? Array{} : converted(input, read_input(input, hints), context);
}

void require_type(const Input &input, const Array &array, const char *role,
                  bool (*accept)(const TypeInfo &)) {
  if (!array.present() || accept(info(array.type))) return;
  throw std::invalid_argument(input.address + " is read as " + info(array.type).name +
                              ", which cannot be " + role + "; convert it with " + input.type_flag +
                              " and one of " + type_names(accept).c_str());
}

Array load_floats(const Input &input, const char *role, const widen_context &context,
                  const Types &hints) {
  Array array = load_input(input, context, hints);
  require_type(input, array, role, is_row_type);
  return array;
}

void refuse_blocks(const std::string &address, const Array &array, const char *role) {
  if (!is_block(array.type)) return;
  throw std::invalid_argument(address + " is " + info(array.type).name + ", which cannot be " +
                              role + "; convert it with `widen run cast`");
}

void warn_of_range(const Input &input, const Array &array, widen_type type) {
  const std::string loss = files::range_loss(array, type);
  if (!loss.empty()) std::cerr << "widen: warning: " << input.address << ": " << loss << '\n';
}

Setter nonempty_setter(const std::string &name, std::string &value) {
  return [name, &value](const std::string &text) {
    if (text.empty()) throw std::invalid_argument(name + " is empty; give it a value");
    value = text;
  };
}

void add_file_option(CLI::App &command, const std::string &name, std::string &address,
                     const std::string &help) {
  add_text(command, name, "FILE", help, nonempty_setter(name, address))->required(name[0] != '-');
}

void add_input(CLI::App &command, const std::string &name, Input &input, const std::string &help) {
  add_file_option(command, name, input.address, help);
  CLI::Option *type =
      add_text(command, input.type_flag, "TYPE", "Type of " + name + " (default: the file's)",
               [&input](const std::string &text) { input.type = parse_type(text); });
  if (name[0] == '-') type->needs(name);
}

std::string files_footer(const std::string &examples) {
  return std::string(
             "A FILE is NAME.npy, NAME.safetensors:TENSOR, NAME.npz:TENSOR, NAME.gguf:TENSOR or,\n"
             "to be read, NAME.safetensors.index.json:TENSOR. A type flag converts a file's "
             "values,\n"
             "or names the type of a raw file, which is how .npy holds bf16 and fp8. Only GGUF\n"
             "holds the block formats.\nTypes: ") +
         type_names().c_str() + "\n\nExamples:\n" + examples;
}

}  // namespace widen::cli
