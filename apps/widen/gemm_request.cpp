#include "apps/widen/gemm_request.h"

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

Array load_operand(const Input &input, bool transposed, const widen_context &context) {
  Array array = load_input(input, context);
  require_type(input, array, "a GEMM's operand", [](const TypeInfo &t) { return t.operand; });
  if (array.rank() == 0) {
    throw std::invalid_argument(
        input.address + " has shape [], but a GEMM's operand is a vector or has rank 2 or more");
  }
  if (transposed && array.rank() > 1) {
    std::swap(array.shape.end()[-1], array.shape.end()[-2]);
    std::swap(array.strides.end()[-1], array.strides.end()[-2]);
  }
  return array;
}

// Zero points take their operand's type, and unlike operands are never rounded to it.
Array load_zero_points(const char *flag, const std::string &given, widen_type type) {
  if (given.empty()) return {};
  Array source = Array::allocate(WIDEN_F64, {});
  if (const std::optional<double> number = read_number(given)) {
    reference::store_double(WIDEN_F64, *number, source.at(0));
  } else {
    source = read_input({flag, given, type});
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

}  // namespace

LoadedGemm::LoadedGemm(const GemmRequest &request, const widen_context &context)
    : request_(request),
      context_(context),
      a_(load_operand(request.a, request.trans_a, context)),
      b_(load_operand(request.b, request.trans_b, context)),
      a_is_vector_(a_.rank() == 1),
      b_is_vector_(b_.rank() == 1) {
  const std::string shapes = "A is " + list_text(a_.shape) + " and B is " + list_text(b_.shape);
  if (a_is_vector_) a_ = a_.with_axis(-2);
  if (b_is_vector_) b_ = b_.with_axis(-1);
  Spec spec;
  spec.a = a_.type;
  spec.b = b_.type;
  spec.acc = request.spec.acc;
  spec.out = request.spec.out;
  spec.a_zero = request.a_zero.empty() ? 0 : 1;
  spec.b_zero = request.b_zero.empty() ? 0 : 1;
  out_ = Array::allocate(completed(spec).out,
                         product_shape(a_.shape, b_.shape, request.spec.batch_reduce != 0, shapes));

  const auto load = [&](const Input &input) {
    return load_input(input, context, {a_.type, b_.type, out_.type});
  };
  const auto load_scales = [&](const Input &input) {
    Array scales = load(input);
    require_type(input, scales, "a scale", [](const TypeInfo &t) { return t.is_float(); });
    return scales;
  };
  const Shape rows(out_.shape.begin(), out_.shape.end() - 1);
  Shape columns = rows;
  columns.back() = out_.shape.back();
  c_ = with_vector_axes(load(request.c));
  bias_ = as_vectors("--bias", load(request.bias), columns);
  a_scale_ = as_vectors("--a-scale", load_scales(request.a_scale), rows);
  b_scale_ = as_vectors("--b-scale", load_scales(request.b_scale), columns);
  a_zero_ = as_vectors("--a-zero", load_zero_points("--a-zero", request.a_zero, a_.type), rows);
  b_zero_ = as_vectors("--b-zero", load_zero_points("--b-zero", request.b_zero, b_.type), columns);
}

Array LoadedGemm::with_vector_axes(Array like_result) const {
  if (b_is_vector_ && like_result.rank() > 0) like_result = like_result.with_axis(-1);
  if (a_is_vector_ && like_result.rank() > 1) like_result = like_result.with_axis(-2);
  return like_result;
}

Array LoadedGemm::result() const {
  const Array rest = a_is_vector_ ? out_.without_axis(-2) : out_;
  return b_is_vector_ ? rest.without_axis(-1) : rest;
}

widen_gemm_args LoadedGemm::args() const {
  widen_gemm_args args = request_.scalar_args(context_);
  args.a = a_.tensor();
  args.b = b_.tensor();
  args.out = out_.tensor();
  args.accumulator = request_.spec.acc;
  args.order = request_.spec.order;
  args.batch_reduce = request_.spec.batch_reduce;
  args.activation = request_.spec.activation;
  args.c = c_.tensor();
  args.bias = bias_.tensor();
  args.a_scale = a_scale_.tensor();
  args.b_scale = b_scale_.tensor();
  args.a_zero = a_zero_.tensor();
  args.b_zero = b_zero_.tensor();
  return args;
}

}  // namespace widen::cli
