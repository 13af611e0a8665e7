#include "apps/widen/gemm_request.h"

#include <algorithm>
#include <stdexcept>

#include "apps/files/array_text.h"
#include "apps/widen/numbers.h"
#include "generators/spec_parser.h"
#include "runtime/reference/convert.h"

namespace widen::cli {
namespace {

using files::list_text;
using files::Shape;

Array load_operand(const Input &input, bool transposed, const widen_context &context) {
  Array array = load_input(input, context);
  require_type(input, array, "a GEMM's operand", [](const TypeInfo &t) { return t.operand; });
  if (array.rank() < 2) {
    throw std::invalid_argument(input.address + " has shape " + list_text(array.shape) +
                                ", but a GEMM's operand needs rank 2 or more; reshape a vector to "
                                "one row or one column");
  }
  if (transposed) {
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

Shape product_shape(const Shape &a, const Shape &b, bool batch_reduce) {
  const std::string shapes = "A is " + list_text(a) + " and B is " + list_text(b);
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
      b_(load_operand(request.b, request.trans_b, context)) {
  Spec spec;
  spec.a = a_.type;
  spec.b = b_.type;
  spec.acc = request.spec.acc;
  spec.out = request.spec.out;
  spec.a_zero = request.a_zero.empty() ? 0 : 1;
  spec.b_zero = request.b_zero.empty() ? 0 : 1;
  out_type_ = completed(spec).out;
  out_shape_ = product_shape(a_.shape, b_.shape, request.spec.batch_reduce != 0);

  const auto load = [&](const Input &input) {
    return load_input(input, context, {a_.type, b_.type, out_type_});
  };
  const auto load_scales = [&](const Input &input) {
    Array scales = load(input);
    require_type(input, scales, "a scale", [](const TypeInfo &t) { return t.is_float(); });
    return scales;
  };
  c_ = load(request.c);
  bias_ = load(request.bias);
  a_scale_ = load_scales(request.a_scale);
  b_scale_ = load_scales(request.b_scale);
  a_zero_ = load_zero_points("--a-zero", request.a_zero, a_.type);
  b_zero_ = load_zero_points("--b-zero", request.b_zero, b_.type);
}

widen_gemm_args LoadedGemm::args(const widen_tensor &out) const {
  widen_gemm_args args = request_.scalar_args(context_);
  args.a = a_.tensor();
  args.b = b_.tensor();
  args.out = out;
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
