#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cinttypes>
#include <cmath>

#include "apps/files/array_text.h"
#include "apps/harness/gemm/problem.h"
#include "apps/harness/gemm/vector_shape.h"
#include "generators/compiler/gpu_programs.h"
#include "generators/ops/spec_parser.h"
#include "runtime/reference/convert.h"
#include "runtime/tables/gpu_program.h"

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

// `shape` differs only in axes of extent 1.
Array reshaped(const Array &given, const Shape &shape) {
  Array array = given;
  array.shape = shape;
  array.strides.assign(shape.size(), 0);
  for (size_t axis = 0, from = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    while (given.shape[from] == 1) ++from;
    array.strides[axis] = given.strides[from++];
  }
  return array;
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

void set_clamp(harness::GemmProblem &problem, const std::string &text) {
  const size_t comma = text.find(',');
  if (comma != std::string::npos) {
    problem.clamp_min = read_number(text.substr(0, comma));
    problem.clamp_max = read_number(text.substr(comma + 1));
  }
  if (problem.clamp_min && problem.clamp_max) return;
  throw std::invalid_argument("--clamp is '" + text + "'; write LO,HI, as in 0,6 or -inf,1");
}

class GemmRequest : public Request {
 public:
  void add_options(CLI::App &command) override {
    add_input(command, "A", a_, "[..., M, K], or a vector");
    add_input(command, "B", b_, "[..., K, N], or a vector");
    add_spec_flags(command, spec, {"acc", "out", "batch-reduce", "order", "quantize-a"});
    command.add_flag("--trans-a", trans_a_, "A is stored as [..., K, M]");
    command.add_flag("--trans-b", trans_b_, "B is stored as [..., N, K], as a block format is");
    add_number(command, "--alpha", problem_.alpha, "Multiply the product by X");
    add_number(command, "--beta", problem_.beta, "Multiply C by X (default: 1)");
    add_input(command, "--c", c_, "Add beta * C, broadcast to the output");
    add_input(command, "--bias", bias_, "Add a bias per column, [..., N]");
    add_activation_option(command, spec, WIDEN_ACTIVATION_GELU_TANH);
    add_input(command, "--gate", gate_, "Then multiply by this, broadcast to the output");
    add_text(command, "--clamp", "LO,HI", "Clamp after the activation",
             [this](const std::string &text) { set_clamp(problem_, text); });
    add_number(command, "--scale", problem_.scale, "A scale for the whole product");
    add_input(command, "--a-scale", a_scale_, "Scales per row, [..., M]");
    add_input(command, "--b-scale", b_scale_, "Scales per column, [..., N]");
    add_text(command, "--a-zero", "Z|FILE", "Zero point of A, or one per row",
             nonempty_setter("--a-zero", a_zero_));
    add_text(command, "--b-zero", "Z|FILE", "Zero point of B, or one per column",
             nonempty_setter("--b-zero", b_zero_));
    add_text(command, "--out-zero", "Z", "Zero point of an integer output",
             [this](const std::string &text) {
               problem_.out_zero = parse_integer("--out-zero", text, INT64_MIN, INT64_MAX);
             });
  }

  Types operand_types() const override { return {a_.type, b_.type}; }

  // The result has no axis for a vector's missing one, as in NumPy.
  const harness::Problem &load(const widen_context &context) override {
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
    const auto vectors = [&](const char *flag, const Array &given) {
      return Tensor(reshaped(
          given, harness::vector_shape(flag, given.shape, out.shape, a_is_vector, b_is_vector)));
    };
    Array c = read_addend(c_);
    Array bias = read_addend(bias_);
    // In W x + bias the one column cannot hold a bias for each row, but C adds the same.
    if (b_is_vector && bias.rank() > 0 && bias.shape.back() != 1 && is_float(bias.type) &&
        !c.present() && !problem_.beta) {
      std::swap(c, bias);
    }
    problem_.a = Tensor(a);
    problem_.b = Tensor(b);
    problem_.c = Tensor(like_out(c));
    problem_.gate = Tensor(like_out(read_scales(gate_, "a gate")));
    problem_.out = Tensor(out);
    problem_.bias = vectors("--bias", bias);
    problem_.a_scale = vectors("--a-scale", read_scales(a_scale_));
    problem_.b_scale = vectors("--b-scale", read_scales(b_scale_));
    problem_.a_zero = vectors("--a-zero", load_zero_points("--a-zero", a_zero_, a.type));
    problem_.b_zero = vectors("--b-zero", load_zero_points("--b-zero", b_zero_, b.type));
    problem_.accumulator = spec.acc;
    problem_.order = spec.order;
    problem_.batch_reduce = spec.batch_reduce != 0;
    problem_.activation = spec.activation;
    problem_.quantize_a = spec.quantize_a != 0;
    return problem_;
  }

  // An output type that nobody chose must not saturate.
  void warn() const override {
    const TypeInfo &type = info(result.type);
    if (spec.out != WIDEN_NO_TYPE || !type.is_integer()) return;
    for (int64_t i = 0, count = result.elements(); i < count; ++i) {
      if (result.value(i) > type.lowest() && result.value(i) < type.highest()) continue;
      throw std::invalid_argument(std::string("a result reaches the end of ") + type.name +
                                  ", the default output; choose one that holds it with --out");
    }
  }

  std::unique_ptr<exact::Oracle> oracle() const override {
    return exact::gemm_oracle(problem_.args({}));
  }

 private:
  Input a_{"--a", ""}, b_{"--b", ""};
  Input c_{"--c-type", ""}, gate_{"--gate-type", ""}, bias_{"--bias-type", ""};
  Input a_scale_{"--a-scale-type", ""}, b_scale_{"--b-scale-type", ""};
  bool trans_a_ = false, trans_b_ = false;
  std::string a_zero_, b_zero_;   // a number or an address
  harness::GemmProblem problem_;  // the flags set its scalars
};

const char *why_gemm_accumulator(const Spec &spec) {
  if (is_block(spec.b)) return "because B is a block format";
  switch (spec.acc) {
    case WIDEN_F64: return "because an operand is f64";
    case WIDEN_F32: return "because an operand is a float, and f32 holds every value of both";
    case WIDEN_I64: return "because an operand is i16, whose products would soon overflow i32";
    default: return "because both operands are bytes";
  }
}

std::vector<std::string> quantized_sum(const Spec &spec) {
  std::vector<std::string> steps = {
      "in each group of 32 k of a row: step = max |a| / 127, and q = a / step, rounded to a byte",
      "in each block of 256 k: from +0, for each group, fma(sum(q x code), step x scale, sum)"};
  if (const BlockFormat &format = block_format(spec.b); format.has_offset()) {
    const std::string terms = format.has_offset_factors() ? "q x the offset's factor" : "q";
    steps.push_back("and after it fma(step x sum(" + terms + "), offset, sum)");
  }
  steps.emplace_back("from +0, add the block sums, ascending");
  return steps;
}

std::vector<std::string> gemm_sum(const Spec &spec) {
  if (spec.quantize_a != 0) return quantized_sum(spec);
  const std::string a = spec.a_zero != 0 ? "A - a_zero" : "A";
  const std::string b = spec.b_zero != 0 ? "B - b_zero" : "B";
  std::vector<std::string> steps = {"cast " + a + " and " + b + " to " + type_name(spec.acc) +
                                    ", then multiply"};
  if (is_integer(spec.acc)) {
    steps.emplace_back("the sum is exact, so its order does not matter");
    return steps;
  }
  steps.emplace_back(
      "in each block of 256 k: from +0, one fused multiply-add for each k, ascending");
  steps.push_back(std::string("from +0, add the block sums, ascending") +
                  (spec.batch_reduce != 0 ? ", batch after batch" : ""));
  if (spec.order == WIDEN_ORDER_ANY)
    steps.emplace_back(
        "a call with order=any may add in another order, the same for any thread count");
  return steps;
}

std::vector<std::string> gemm_epilogue(const Spec &spec) {
  std::vector<std::string> steps;
  const auto step = [&](bool taken, const std::string &text) {
    if (taken) steps.push_back(std::to_string(steps.size() + 1) + ". " + text);
  };
  const auto is_exact = [&](widen_type type) { return is_integer(spec.acc) && is_integer(type); };
  step(is_exact(spec.bias), "add the bias, exactly");
  step(is_exact(spec.c), "add C, exactly");
  step(epilogue_type(spec) != spec.acc && is_float(epilogue_type(spec)),
       "round to " + type_name(epilogue_type(spec)));
  step(spec.scale != 0, "multiply by scale");
  step(spec.a_scale != 0, "multiply by the row's a_scale");
  step(spec.b_scale != 0, "multiply by the column's b_scale");
  step(spec.alpha != 0, "multiply by alpha");
  step(GemmSignature(spec).has(GemmArgument::kBeta), "add beta x C, unfused");
  step(spec.bias != 0 && !is_exact(spec.bias), "add the bias");
  step(spec.activation != 0, activation_text(spec.activation));
  step(spec.gate != 0, "multiply by the gate");
  step(spec.clamp != 0, "clamp");
  step(spec.out != spec.acc || (is_integer(spec.out) && !steps.empty()) || spec.out_zero != 0,
       narrowing(spec.out) + (spec.out_zero != 0 ? "; out_zero is added after the rounding" : ""));
  if (steps.empty()) steps.emplace_back("none: the sum is the result");
  return steps;
}

std::string gemm_limit(const Spec &spec) {
  if (is_integer(spec.acc)) {
    const int64_t most = harness::longest_sum(spec);
    return labelled(
        "Largest K",
        {std::to_string(most) + (spec.batch_reduce != 0 ? " over all batches" : "") +
         (spec.a_zero != 0 || spec.b_zero != 0 ? ", whatever the zero points are" : "") +
         "; a call that could overflow is refused"});
  }
  if (spec.quantize_a != 0) {
    return labelled("Error bound",
                    {"rounding A moves the sum by up to step / 2 x sum |b| for each group,",
                     "and the roundings of f32 add far less"});
  }
  const int64_t k = spec.k != 0 ? spec.k : 4096;
  const bool fixed = spec.order == WIDEN_ORDER_FIXED;
  const int64_t roundings =
      fixed ? std::min<int64_t>(k, kFloatBlock) + divide_up(k, kFloatBlock) : k;
  const double first_order = std::ldexp(roundings, -info(spec.acc).fraction_bits() - 1);
  std::vector<std::string> lines = {
      "the sum is within r u / (1 - r u) x sum |a b| of the exact one, apart from underflow",
      (fixed ? "r = min(K, 256) + the number of blocks, and "
             : "r = the number of products, in any order, and ") +
          roundoff_text(spec.acc)};
  if (first_order < 1)
    lines.emplace_back(
        Text()
            .add("at K = %" PRId64 " that is %.2g x sum |a b|", k, first_order / (1 - first_order))
            .c_str());
  if (gpu::any_order_type(spec, WIDEN_TARGET_CUDA) != WIDEN_NO_TYPE)
    lines.emplace_back(
        "on cuda, tensor cores truncate: 3 r for r, and a subnormal operand counts as more");
  return labelled("Error bound", lines);
}

std::string gemm_arithmetic(const Spec &spec) {
  return explain_accumulator(spec, why_gemm_accumulator(spec)) + labelled("Order", gemm_sum(spec)) +
         labelled("Epilogue", gemm_epilogue(spec)) + gemm_limit(spec);
}

std::string gemm_schedule(const PipelineId &id, const TargetCode &code) {
  Text text;
  if (is_gpu(code.target)) {
    const GpuTile tile = gpu_tile(id);
    text.add("%d rows by %d columns, %d by %d in each thread", tile.rows, tile.columns,
             tile.thread_rows, tile.thread_columns);
  } else {
    const Geometry tile = geometry_of(static_cast<GemmVariant>(id.variant), code.geometry);
    text.add("%d rows by %d columns, %d k at a time", tile.tile_rows, tile.panel_columns,
             tile.step_length);
  }
  return labelled("Tile", {text.c_str()});
}

}  // namespace

const FrontEnd kGemmFrontEnd = {
    {"Multiply two tensors",
     "  widen run gemm a.npy b.npy --a f16 --b f16 -o product.npy\n"
     "  widen run gemm x.npy model.safetensors:fc.weight --trans-b \\\n"
     "      --bias model.safetensors:fc.bias --activation gelu --out bf16 -o y.safetensors:y\n"},
    {"Judge a GEMM's result", "  widen check gemm a.npy b.npy --got theirs.npy\n"},
    {"Tune a GEMM",
     "  widen tune gemm --a f32 --b f32 --m 20 --n 3000 --k 700 --budget 20s -o tuning.json\n"},
    new_request<GemmRequest>,
    gemm_arithmetic,
    gemm_schedule};

}  // namespace widen::cli
