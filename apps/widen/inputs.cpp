#include "apps/widen/inputs.h"

#include <iostream>
#include <set>
#include <stdexcept>

#include "apps/files/address.h"
#include "apps/files/range_loss.h"
#include "apps/harness/cast/problem.h"
#include "apps/widen/kernel_calls.h"
#include "generators/ops/spec_parser.h"
#include "runtime/tables/row_spec.h"

namespace widen::cli {
namespace {

widen_type raw_type(const Input &input, const files::TensorFile &file, const Types &hints) {
  if (file.may_hold(input.type)) return input.type;
  const auto fits = [&](widen_type type) {
    return files::is_raw_in_npy(type) && file.may_hold(type);
  };
  std::set<widen_type> hinted;
  for (const widen_type type : hints) {
    if (fits(type)) hinted.insert(type);
  }
  if (input.type == WIDEN_NO_TYPE && hinted.size() == 1) return *hinted.begin();

  std::string message =
      input.address + " holds raw " + std::to_string(file.element_bytes()) + "-byte elements";
  if (input.type != WIDEN_NO_TYPE) {
    message += std::string(", which cannot be ") + info(input.type).name;
  }
  const char *joint = "; name their type with ";
  for (const TypeInfo &type : kTypes) {
    if (!fits(type.type)) continue;
    message += std::string(joint) + input.type_flag + " " + type.name;
    joint = " or ";
  }
  throw std::invalid_argument(message);
}

}  // namespace

Array read_input(const Input &input, const Types &hints) {
  const files::TensorFile file(input.address);
  return file.is_raw() ? file.array(raw_type(input, file, hints)) : file.array();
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

}  // namespace widen::cli
