#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

#include "apps/harness/attention/problem.h"
#include "generators/ops/spec_parser.h"
#include "runtime/tables/row_spec.h"

namespace widen::cli {
namespace {

// The batches that they broadcast to, if they do, and then [H, M, E].
files::Shape attended_shape(const Array &q, const Array &k, const Array &v) {
  files::Shape shape(std::max({q.rank(), k.rank(), v.rank()}), 1);
  for (const Array *each : {&q, &k, &v}) {
    for (int from_end = 4; from_end <= each->rank(); ++from_end) {
      if (each->shape.end()[-from_end] != 1) shape.end()[-from_end] = each->shape.end()[-from_end];
    }
  }
  std::copy(q.shape.end() - 3, q.shape.end(), shape.end() - 3);
  shape.back() = v.shape.back();
  return shape;
}

class AttentionRequest : public Request {
 public:
  void add_options(CLI::App &command) override {
    add_input(command, "Q", q_, "[..., H, M, D], or [M, D] for one head");
    add_input(command, "K", k_, "[..., G, L, D], where G divides H");
    add_input(command, "V", v_, "[..., G, L, E]");
    add_spec_flags(command, spec, {"out"});
    command.add_flag("--causal", problem_.causal, "Query i sees the keys up to L - M + i");
    add_number(command, "--scale", problem_.scale,
               "Multiply the scores by X (default: 1 / sqrt(D))");
    add_number(command, "--softcap", problem_.softcap,
               "Before the mask, a score s becomes X * tanh(s / X)");
    add_input(command, "--sinks", sinks_,
              "One more score for each head, [..., H], which has no value");
    add_input(command, "--mask", mask_,
              "Add this to the scores, [..., H, M, L]; -inf or False hides a key");
    add_file_option(command, "--key-lengths", lengths_.address, "Each batch's own L, as integers");
  }

  Types operand_types() const override { return {q_.type, k_.type, v_.type}; }

  const harness::Problem &load(const widen_context &context) override {
    bool has_heads = false;
    const auto read = [&](const Input &input) {
      const Array array = load_floats(input, "an attention's operand", context, operand_types());
      has_heads |= array.rank() > 2;
      if (array.rank() >= 2) return array.rank() == 2 ? array.with_axis(-3) : array;
      throw std::invalid_argument(input.address + " has shape " + files::list_text(array.shape) +
                                  ", but Q, K and V need at least two axes");
    };
    const Array q = read(q_);
    const Array k = read(k_);
    const Array v = read(v_);
    spec.query = q.type;
    const Array out = Array::allocate(completed(spec).out, attended_shape(q, k, v));
    result = has_heads ? out : out.without_axis(-3);
    problem_.q = harness::Tensor(q);
    problem_.k = harness::Tensor(k);
    problem_.v = harness::Tensor(v);
    problem_.out = harness::Tensor(out);
    problem_.mask = harness::Tensor(read_mask(context));
    if (!sinks_.address.empty())
      problem_.sinks = harness::Tensor(load_floats(sinks_, "sinks", context, operand_types()));
    const Array lengths = load_input(lengths_, context);
    const bool is_one = lengths.present() && lengths.shape == files::Shape{1};
    problem_.key_lengths = harness::Tensor(is_one ? lengths.without_axis(-1) : lengths);
    return problem_;
  }

  std::unique_ptr<exact::Oracle> oracle() const override {
    return exact::attention_oracle(problem_);
  }

 private:
  Array read_mask(const widen_context &context) const {
    if (mask_.address.empty()) return {};
    Array mask = read_input(mask_, operand_types());
    if (mask.is_boolean) return mask;
    // Converted, a mask of ones and zeros would add 1 to some scores and hide nothing.
    if (is_integer(mask.type)) {
      throw std::invalid_argument(mask_.address +
                                  " holds integers; save booleans, or floats to add to the scores");
    }
    mask = converted(mask_, mask, context);
    require_type(mask_, mask, "a mask", is_row_type);
    return mask;
  }

  Input q_{"--q", ""}, k_{"--k", ""}, v_{"--v", ""};
  Input mask_{"--mask-type", ""}, sinks_{"--sinks-type", ""}, lengths_{"--key-lengths", ""};
  harness::AttentionProblem problem_;
};

std::string attention_arithmetic(const Spec &spec) {
  std::vector<std::string> steps = {"s = (Q K') * scale, of the keys that are not hidden"};
  if (spec.softcap != 0) steps.emplace_back("s = softcap * tanh(s * (1 / softcap))");
  if (is_float(spec.mask)) steps.emplace_back("s = s + mask");
  steps.emplace_back("e = exp(s - max(s)), within 2 ulp");
  if (spec.sinks != 0) steps.emplace_back("a sink joins max(s), and its e is added to sum(e) last");
  steps.emplace_back("out = (e V) * (1 / sum(e))");
  steps.emplace_back("the products are summed in the order of `gemm`, and e in that of `reduce`");
  if (spec.out != WIDEN_F32) steps.push_back(narrowing(spec.out));
  return labelled("Accumulator", {"f32, as is every step"}) + labelled("Order", steps);
}

std::string attention_schedule(const PipelineId &id, const TargetCode &code) {
  if (is_gpu(code.target)) return "";
  const AttentionStep step(id.variant, code.geometry);
  return labelled(
      "Tile", {Text().add("%d rows by %d keys, or columns of V", step.rows, step.columns).c_str()});
}

}  // namespace

const FrontEnd kAttentionFrontEnd = {
    {"Attend to keys and values",
     "  widen run attention q.npy k.npy v.npy --causal -o attended.npy\n"},
    {"Judge an attention's result",
     "  widen check attention q.npy k.npy v.npy --causal --got theirs.npy\n"},
    {"Tune a causal attention",
     "  widen tune attention --q f32 --k f16 --queries 256 --keys 512 --heads 32 --kv-heads 8 \\\n"
     "      --depth 64 -o tuning.json\n"},
    new_request<AttentionRequest>,
    attention_arithmetic,
    attention_schedule};

}  // namespace widen::cli
