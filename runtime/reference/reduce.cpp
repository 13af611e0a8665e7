#include "runtime/reference/reduce.h"

#include <cmath>
#include <type_traits>

#include "runtime/reference/convert.h"
#include "runtime/reference/fixed_order.h"
#include "runtime/reference/fma.h"
#include "runtime/reference/range.h"

namespace widen::reference {
namespace {

struct Line {
  const ReduceCall &call;
  int64_t start, length;

  const char *at(int64_t i) const {
    return call.lines.at(start + call.line.offset_of(i, call.line.rank));
  }
  // Exact, but for an i64 as a double.
  template <typename Value>
  Value as(int64_t i) const {
    if constexpr (std::is_integral_v<Value>) return load_integer(call.spec.in, at(i));
    return static_cast<Value>(load_double(call.spec.in, at(i)));
  }
};

template <typename Acc>
void store(widen_type type, Acc value, char *out) {
  if constexpr (std::is_integral_v<Acc>) {
    store_integer(type, value, out);
  } else {
    store_double(type, value, out);
  }
}

template <typename Acc>
Acc accumulate(widen_reduce_op op, Acc total, Acc x) {
  if (op == WIDEN_REDUCE_PROD) return total * x;
  if (op != WIDEN_REDUCE_SUMSQ) return total + x;
  if constexpr (std::is_integral_v<Acc>) {
    return total + x * x;
  } else {
    return fma(x, x, total);
  }
}

// running[level] is the sum so far of the finished parts of 16^level elements, among the 16 that
// make up the current part of the next level.
template <typename Acc>
void scan(const Line &line, char *out) {
  const ReduceCall &call = line.call;
  Acc running[9] = {};  // an axis is shorter than 16^8
  for (int64_t i = 0; i < line.length; ++i) {
    running[0] += line.as<Acc>(i);
    Acc sum = 0;
    for (const Acc part : running) sum += part;
    store(call.spec.out, sum, out + storage_bytes(call.spec.out, i * call.out_step));
    for (int64_t level = 0, done = i + 1; done % kRadix == 0; ++level, done /= kRadix) {
      running[level + 1] += running[level];
      running[level] = 0;
    }
  }
}

template <typename Acc>
Acc product(const Line &line) {
  const auto take = [&](Unbounded<Acc> lane, int64_t i) {
    return lane * Unbounded<Acc>::of(line.as<Acc>(i));
  };
  return in_fixed_order<Unbounded<Acc>>(line.length, take, std::multiplies<Unbounded<Acc>>(), {1})
      .rounded();
}

template <typename Acc>
double mean(const Line &line) {
  const auto sum_at = [&](Acc scale) {
    return in_fixed_order<Acc>(
        line.length, [&](Acc lane, int64_t i) { return fma(line.as<Acc>(i), scale, lane); });
  };
  const Acc sum = sum_at(1);
  if (std::isfinite(sum)) return static_cast<double>(sum) / static_cast<double>(line.length);
  return scaled_back(sum_at(kHeadroom) / static_cast<Acc>(line.length));
}

template <typename Acc>
void combine(const Line &line, char *out) {
  const Spec &spec = line.call.spec;
  if (spec.op == WIDEN_REDUCE_CUMSUM) return scan<Acc>(line, out);
  const auto take = [&](Acc lane, int64_t i) { return accumulate(spec.op, lane, line.as<Acc>(i)); };
  if constexpr (std::is_floating_point_v<Acc>) {
    if (spec.op == WIDEN_REDUCE_PROD) return store(spec.out, product<Acc>(line), out);
    if (spec.op == WIDEN_REDUCE_MEAN) return store(spec.out, mean<Acc>(line), out);
  }
  const auto join = spec.op == WIDEN_REDUCE_PROD ? WIDEN_REDUCE_PROD : WIDEN_REDUCE_SUM;
  const auto merge = [&](Acc first, Acc second) { return accumulate(join, first, second); };
  store(spec.out, in_fixed_order<Acc>(line.length, take, merge, join == WIDEN_REDUCE_PROD ? 1 : 0),
        out);
}

template <typename Value>
void select(const Line &line, char *out) {
  const Spec &spec = line.call.spec;
  const auto is_below = [&](Value low, Value high) {
    const bool zeros_differ = !finds_index(spec.op) && std::signbit(low) && !std::signbit(high);
    return low < high || (low == high && zeros_differ);
  };
  int64_t best_index = 0;
  auto best = line.as<Value>(0);
  for (int64_t i = 1; i < line.length && !std::isnan(best); ++i) {
    const auto x = line.as<Value>(i);
    if (std::isnan(x) || (seeks_least(spec.op) ? is_below(x, best) : is_below(best, x))) {
      best = x;
      best_index = i;
    }
  }
  if (finds_index(spec.op)) return store(spec.out, best_index, out);
  convert(spec.in, line.at(best_index), spec.out, out);
}

}  // namespace

void reduce_line(const ReduceCall &call, int64_t index) {
  const Line line{call, call.lines.offset_of(index, call.lines.rank), call.line.elements()};
  char *out = call.out.at(call.out.offset_of(index, call.out.rank));
  switch (call.spec.acc) {
    case WIDEN_NO_TYPE:
      return is_integer(call.spec.in) ? select<int64_t>(line, out) : select<double>(line, out);
    case WIDEN_F32: return combine<float>(line, out);
    case WIDEN_F64: return combine<double>(line, out);
    // The results have been checked to fit, but may wrap on their way.
    default: return combine<uint64_t>(line, out);
  }
}

}  // namespace widen::reference
