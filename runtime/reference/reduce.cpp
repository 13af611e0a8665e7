#include "runtime/reference/reduce.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "runtime/reference/convert.h"

namespace widen::reference {
namespace {

constexpr int64_t kRadix = 16;  // stated apart from the kernels, so that it checks them

struct Line {
  const ReduceCall &call;
  int64_t start, length;

  const char *at(int64_t i) const {
    return call.lines.at(start + call.line.offset_of(i, call.line.rank));
  }
  // Exact: a double holds every input value, and so does the accumulator.
  double operator[](int64_t i) const { return load_double(call.spec.in, at(i)); }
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
    return std::fma(x, x, total);
  }
}

// Reduces the `span` elements from `first` on, as 16 parts taken in order. The parts of a block of
// 256 are its lanes, which interleave; those of anything larger are its consecutive sixteenths.
template <typename Acc>
Acc reduce_span(const Line &line, int64_t first, int64_t span) {
  const widen_reduce_op op = line.call.spec.op;
  const Acc identity = op == WIDEN_REDUCE_PROD ? 1 : 0;
  const bool block = span == kRadix * kRadix;
  const int64_t end = std::min(first + span, line.length);
  const int64_t step = block ? 1 : span / kRadix;
  Acc total = identity;
  for (int64_t start = first; start < end && start < first + kRadix * step; start += step) {
    Acc part = block ? identity : reduce_span<Acc>(line, start, step);
    for (int64_t i = start; block && i < end; i += kRadix) {
      part = accumulate(op, part, static_cast<Acc>(line[i]));
    }
    total = op == WIDEN_REDUCE_PROD ? total * part : total + part;
  }
  return total;
}

// running[level] is the sum so far of the finished parts of 16^level elements, among the 16 that
// make up the current part of the next level.
template <typename Acc>
void scan(const Line &line, char *out) {
  const ReduceCall &call = line.call;
  Acc running[9] = {};  // an axis is shorter than 16^8
  for (int64_t i = 0; i < line.length; ++i) {
    running[0] += static_cast<Acc>(line[i]);
    Acc sum = 0;
    for (const Acc part : running) sum += part;
    store(call.spec.out, sum, out + i * call.out_step * info(call.spec.out).bytes());
    for (int64_t level = 0, done = i + 1; done % kRadix == 0; ++level, done /= kRadix) {
      running[level + 1] += running[level];
      running[level] = 0;
    }
  }
}

template <typename Acc>
void combine(const Line &line, char *out) {
  const Spec &spec = line.call.spec;
  if (spec.op == WIDEN_REDUCE_CUMSUM) return scan<Acc>(line, out);
  int64_t span = kRadix * kRadix;
  while (span < line.length) span *= kRadix;
  const Acc total = reduce_span<Acc>(line, 0, span);
  if (spec.op != WIDEN_REDUCE_MEAN) return store(spec.out, total, out);
  store(spec.out, static_cast<double>(total) / static_cast<double>(line.length), out);
}

void select(const Line &line, char *out) {
  const Spec &spec = line.call.spec;
  const double sign = seeks_least(spec.op) ? -1 : 1;
  int64_t best_index = 0;
  double best = sign * line[0];
  for (int64_t i = 1; i < line.length && !std::isnan(best); ++i) {
    const double x = sign * line[i];
    const bool higher_zero = x == best && std::signbit(best) && !std::signbit(x);
    if (std::isnan(x) || x > best || (higher_zero && !finds_index(spec.op))) {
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
    case WIDEN_NO_TYPE: return select(line, out);
    case WIDEN_F32: return combine<float>(line, out);
    case WIDEN_F64: return combine<double>(line, out);
    default: return combine<int64_t>(line, out);
  }
}

}  // namespace widen::reference
