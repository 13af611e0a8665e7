#include <algorithm>
#include <cinttypes>
#include <cmath>

#include "apps/widen/gemm/request.h"
#include "generators/compiler/gpu_programs.h"
#include "runtime/core/view.h"
#include "runtime/tables/gpu_program.h"

namespace widen::cli {
namespace {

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
