#include "apps/widen/gemm/request.h"

#include <algorithm>
#include <iostream>
#include <stdexcept>

#include "apps/files/array_text.h"
#include "apps/widen/numbers.h"
#include "generators/ops/spec_parser.h"
#include "runtime/reference/convert.h"

namespace widen::cli {
namespace {

using files::list_text;
using files::Shape;

// As it is stored.
Array read_operand(const Input &input) {
  Array array = read_input(input);
  if (array.rank() > 0) return array;
  throw std::invalid_argument(
      input.address + " has shape [], but a GEMM's operand is a vector or has rank 2 or more");
}

bool is_operand(const TypeInfo &type) {
  return type.operand;
}

Array load_a(const Input &input, bool transposed, const widen_context &context) {
  const Array a = converted(input, read_operand(input), context);
  require_type(input, a, is_block(a.type) ? "a GEMM's A" : "a GEMM's operand", is_operand);
  return transposed ? a.transposed() : a;
}

Array load_b(const Input &input, bool transposed, const widen_context &context) {
  const Array stored = read_operand(input);
  if (!is_block(input.type != WIDEN_NO_TYPE ? input.type : stored.type)) {
    const Array b = converted(input, stored, context);
    require_type(input, b, "a GEMM's operand", is_operand);
    return transposed ? b.transposed() : b;
  }
  // Records lie along k, so it must be the last axis when they are made or read.
  if (transposed || stored.rank() == 1) return converted(input, stored, context).transposed();
  if (!is_block(stored.type)) return converted(input, stored.transposed(), context).transposed();
  throw std::invalid_argument(input.address + " is " + info(stored.type).name + " " +
                              list_text(stored.shape) +
                              ", and a block format is stored as [..., N, K]; add --trans-b, or " +
                              "convert it with --b f32 if it is meant as [..., K, N]");
}

// Zero points take their operand's type, and unlike operands are never rounded to it.
Array load_zero_points(const char *flag, const std::string &given, widen_type type) {
  if (given.empty()) return {};
  Array source = Array::allocate(WIDEN_F64, {});
  if (const std::optional<double> number = read_number(given)) {
    reference::store_double(WIDEN_F64, *number, source.at(0));
  } else {
    source = read_input({flag, given, type});
    refuse_blocks(given, source, "a zero point");
  }
  Array zeros = Array::allocate(type, source.shape);
  zeros.strides = source.strides;
  for (int64_t i = 0, count = source.elements(); i < count; ++i) {
    reference::convert(source.type, source.at(i), type, zeros.at(i));
    if (zeros.value(i) == source.value(i)) continue;
    throw std::invalid_argument(
        std::string(flag) + " gives " + files::number_text(source.value(i), source.type) +
        ", but a zero point of " + info(type).name + " is a whole number from " +
        std::to_string(info(type).lowest()) + " to " + std::to_string(info(type).highest()));
  }
  return zeros;
}

bool broadcasts(const Shape &shape, const Shape &to) {
  return shape.size() <= to.size() &&
         std::equal(shape.rbegin(), shape.rend(), to.rbegin(),
                    [](int64_t has, int64_t wanted) { return has == wanted || has == 1; });
}

// Checkpoints keep a value for each row or column as a matrix of one column or one row. `wanted`
// is the batches, and then M or N.
Array as_vectors(const char *flag, const Array &given, const Shape &wanted) {
  if (given.rank() < 2) return given;
  const auto fits_without = [&](int from_end) {
    return given.shape.end()[from_end] == 1 &&
           broadcasts(given.without_axis(from_end).shape, wanted);
  };
  if (broadcasts(given.shape, wanted)) {
    if (fits_without(-1) && given.shape.end()[-2] > 1) {
      std::cerr << "widen: warning: " << flag << " has shape " << list_text(given.shape)
                << ", which is read as one value for each batch; for one to each row or column, "
                << "save it as " << list_text(given.without_axis(-1).shape) << '\n';
    }
    return given;
  }
  for (const int from_end : {-1, -2}) {
    if (fits_without(from_end)) return given.without_axis(from_end);
  }
  return given;
}

Shape product_shape(const Shape &a, const Shape &b, bool batch_reduce, const std::string &shapes) {
  if (a.end()[-1] != b.end()[-2]) {
    throw std::invalid_argument(shapes + ", so K is " + std::to_string(a.end()[-1]) + " in A but " +
                                std::to_string(b.end()[-2]) +
                                " in B; check the shapes, and --trans-a and --trans-b");
  }
  Shape shape = a.size() > b.size() ? a : b;
  for (int from_end = 3; from_end <= static_cast<int>(std::min(a.size(), b.size())); ++from_end) {
    const int64_t of_a = a.end()[-from_end];
    const int64_t of_b = b.end()[-from_end];
    if (of_a != of_b && of_a != 1 && of_b != 1) {
      throw std::invalid_argument(shapes + ", whose batches do not broadcast; counted from the " +
                                  "last, batch axes must be equal, or 1");
    }
    shape.end()[-from_end] = of_a == 1 ? of_b : of_a;
  }
  shape.end()[-2] = a.end()[-2];
  shape.end()[-1] = b.end()[-1];
  return batch_reduce ? Shape(shape.end() - 2, shape.end()) : shape;
}

// NumPy would add a column along the rows, so that is never read as a row.
Array as_bias(const Array &given, const Shape &wanted) {
  const bool is_column = given.rank() >= 2 && given.shape.back() == 1 && given.shape.end()[-2] > 1;
  if (!is_column) return as_vectors("--bias", given, wanted);
  if (broadcasts(given.shape, wanted)) return given;
  throw std::invalid_argument("--bias has shape " + list_text(given.shape) +
                              ", but needs one value for each column; add a column with --c");
}

}  // namespace

const harness::Problem &GemmRequest::load(const widen_context &context) {
  using harness::Tensor;
  Array a = load_a(a_, trans_a_, context);
  Array b = load_b(b_, trans_b_, context);
  const std::string shapes = "A is " + list_text(a.shape) + " and B is " + list_text(b.shape);
  const bool a_is_vector = a.rank() == 1;
  const bool b_is_vector = b.rank() == 1;
  if (a_is_vector) a = a.with_axis(-2);
  if (b_is_vector) b = b.with_axis(-1);
  Spec types;
  types.a = a.type;
  types.b = b.type;
  types.acc = spec.acc;
  types.out = spec.out;
  types.quantize_a = spec.quantize_a;
  types.a_zero = a_zero_.empty() ? 0 : 1;
  types.b_zero = b_zero_.empty() ? 0 : 1;
  const Array out = Array::allocate(
      completed(types).out, product_shape(a.shape, b.shape, spec.batch_reduce != 0, shapes));
  result = a_is_vector ? out.without_axis(-2) : out;
  if (b_is_vector) result = result.without_axis(-1);

  const auto read = [&](const Input &input) {
    return load_input(input, context, {a.type, b.type, out.type});
  };
  const auto read_addend = [&](const Input &input) {
    Array addend = read(input);
    require_type(input, addend, "added", [](const TypeInfo &t) { return !t.is_block(); });
    return addend;
  };
  const auto read_scales = [&](const Input &input, const char *role = "a scale") {
    Array scales = read(input);
    require_type(input, scales, role, [](const TypeInfo &t) { return t.is_float(); });
    return scales;
  };
  const auto like_out = [&](Array matrix) {
    if (b_is_vector && matrix.rank() > 0) matrix = matrix.with_axis(-1);
    return a_is_vector && matrix.rank() > 1 ? matrix.with_axis(-2) : matrix;
  };
  const Shape rows(out.shape.begin(), out.shape.end() - 1);
  Shape columns = rows;
  columns.back() = out.shape.back();
  problem_.a = Tensor(a);
  problem_.b = Tensor(b);
  problem_.c = Tensor(like_out(read_addend(c_)));
  problem_.gate = Tensor(like_out(read_scales(gate_, "a gate")));
  problem_.out = Tensor(out);
  problem_.bias = Tensor(as_bias(read_addend(bias_), columns));
  problem_.a_scale = Tensor(as_vectors("--a-scale", read_scales(a_scale_), rows));
  problem_.b_scale = Tensor(as_vectors("--b-scale", read_scales(b_scale_), columns));
  problem_.a_zero =
      Tensor(as_vectors("--a-zero", load_zero_points("--a-zero", a_zero_, a.type), rows));
  problem_.b_zero =
      Tensor(as_vectors("--b-zero", load_zero_points("--b-zero", b_zero_, b.type), columns));
  problem_.accumulator = spec.acc;
  problem_.order = spec.order;
  problem_.batch_reduce = spec.batch_reduce != 0;
  problem_.activation = spec.activation;
  problem_.quantize_a = spec.quantize_a != 0;
  return problem_;
}

}  // namespace widen::cli
