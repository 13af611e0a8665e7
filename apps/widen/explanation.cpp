#include "apps/widen/explanation.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <vector>

#include "runtime/core/gemm_call.h"
#include "runtime/tables/gemm_variants.h"
#include "runtime/tables/reduce_spec.h"

namespace widen::cli {
namespace {

std::string name(widen_type type) {
  return info(type).name;
}

// A label, and beside it one line for each part.
std::string entry(const std::string &label, const std::vector<std::string> &parts) {
  std::string text;
  for (const std::string &part : parts) {
    text += Text().add("%-13s", text.empty() ? label.c_str() : "").c_str() + part + "\n";
  }
  return text;
}

std::string unit_roundoff(widen_type type) {
  return "u = 2^-" + std::to_string(info(type).fraction_bits() + 1);
}

std::string narrowing(widen_type out) {
  const TypeInfo &type = info(out);
  const std::string beyond = !type.is_float() ? "saturating, with NaN as 0"
                             : type.saturates ? "saturating finite values"
                                              : "overflowing to infinity";
  return "round once to " + name(out) + ", to nearest even, " + beyond;
}

std::string why_accumulator(const Spec &spec) {
  if (spec.acc != default_accumulator(spec)) {
    return "as asked; it holds every operand value (the default is " +
           name(default_accumulator(spec)) + ")";
  }
  if (spec.kind == kReduce)
    return "the default for " + std::string(reduce_op_name(spec.op).c_str()) + " of " +
           name(spec.in);
  switch (spec.acc) {
    case WIDEN_F64: return "because an operand is f64";
    case WIDEN_F32: return "because an operand is a float, and f32 holds every value of both";
    case WIDEN_I64: return "because an operand is i16, whose products would soon overflow i32";
    default: return "because both operands are bytes";
  }
}

std::vector<std::string> gemm_sum(const Spec &spec) {
  const std::string a = spec.a_zero != 0 ? "A - a_zero" : "A";
  const std::string b = spec.b_zero != 0 ? "B - b_zero" : "B";
  std::vector<std::string> steps = {"cast " + a + " and " + b + " to " + name(spec.acc) +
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
       "round to " + name(epilogue_type(spec)));
  step(spec.scale != 0, "multiply by scale");
  step(spec.a_scale != 0, "multiply by the row's a_scale");
  step(spec.b_scale != 0, "multiply by the column's b_scale");
  step(spec.alpha != 0, "multiply by alpha");
  step(has_beta(spec), "add beta x C, unfused");
  step(spec.bias != 0 && !is_exact(spec.bias), "add the bias");
  step(spec.activation == WIDEN_ACTIVATION_RELU, "ReLU");
  step(spec.activation == WIDEN_ACTIVATION_GELU, "GELU, within 3 u |x| of the erf form");
  step(spec.activation == kAnyActivation, "the call's activation");
  step(spec.clamp != 0, "clamp");
  step(spec.out != spec.acc || (is_integer(spec.out) && !steps.empty()) || spec.out_zero != 0,
       narrowing(spec.out) + (spec.out_zero != 0 ? "; out_zero is added after the rounding" : ""));
  if (steps.empty()) steps.emplace_back("none: the sum is the result");
  return steps;
}

std::string gemm_limit(const Spec &spec) {
  if (is_integer(spec.acc)) {
    const auto worst = [](widen_type type, bool has_zero) {
      return reach(type, has_zero ? info(type).lowest() : 0);
    };
    const int64_t most = info(spec.acc).highest() /
                         (worst(spec.a, spec.a_zero != 0) * worst(spec.b, spec.b_zero != 0));
    return entry("Largest K",
                 {std::to_string(most) + (spec.batch_reduce != 0 ? " over all batches" : "") +
                  (spec.a_zero != 0 || spec.b_zero != 0 ? ", whatever the zero points are" : "") +
                  "; a call that could overflow is refused"});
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
          unit_roundoff(spec.acc)};
  if (first_order < 1)
    lines.emplace_back(
        Text()
            .add("at K = %" PRId64 " that is %.2g x sum |a b|", k, first_order / (1 - first_order))
            .c_str());
  return entry("Error bound", lines);
}

std::string explain_selection(const Spec &spec) {
  return entry("Accumulator", {"none: an element is picked"}) +
         entry("Order",
               {finds_index(spec.op) ? "the first NaN, else the first extreme; -0 equals +0"
                                     : "NaN wins, and -0 is below +0"}) +
         entry("Error bound",
               {finds_index(spec.op) || holds(spec.out, spec.in) ? "exact" : narrowing(spec.out)});
}

std::string explain_reduction(const Spec &spec) {
  const bool product = spec.op == WIDEN_REDUCE_PROD;
  std::vector<std::string> steps = {"cast each element to " + name(spec.acc)};
  if (is_integer(spec.acc)) {
    steps.emplace_back("the sum is exact, so its order does not matter");
  } else if (spec.op == WIDEN_REDUCE_CUMSUM) {
    steps.emplace_back(
        "sum each part of 16, 256, 4096, ... on its own, then add the result before it");
  } else {
    steps.emplace_back(
        "in each block of 256, from index 0: 16 interleaved lanes, each in ascending order");
    steps.emplace_back("combine each 16 neighbours from left to right, until one is left");
  }
  if (spec.op == WIDEN_REDUCE_MEAN) steps.emplace_back("divide in f64 by the count");
  if (spec.out != spec.acc || spec.op == WIDEN_REDUCE_MEAN) steps.push_back(narrowing(spec.out));
  if (sums_i64(spec))
    return entry("Order", steps) + entry("Largest line", {"any; a result past i64 is refused"});
  if (is_integer(spec.acc)) {
    return entry("Order", steps) + entry("Largest line", {std::to_string(longest_line(spec)) +
                                                          " elements; a longer one is refused"});
  }
  return entry("Order", steps) +
         entry("Error bound", {std::string("r u / (1 - r u) x ") +
                                   (product ? "the product" : "the sum of the terms' magnitudes") +
                                   ", apart from underflow",
                               (product ? "r = n - 1, and " : "r = 15 ceil(log16 n) + 1, and ") +
                                   unit_roundoff(spec.acc)});
}

}  // namespace

std::string explain_arithmetic(const Spec &spec) {
  if (spec.kind == kCast) {
    return entry("Accumulator", {"none"}) +
           entry("Conversion", {holds(spec.out, spec.in) ? "exact" : narrowing(spec.out)});
  }
  if (spec.kind == kReduce && selects(spec.op)) return explain_selection(spec);
  const std::string accumulator =
      entry("Accumulator", {name(spec.acc) + ", " + why_accumulator(spec)});
  if (spec.kind == kReduce) return accumulator + explain_reduction(spec);
  return accumulator + entry("Order", gemm_sum(spec)) + entry("Epilogue", gemm_epilogue(spec)) +
         gemm_limit(spec);
}

}  // namespace widen::cli
