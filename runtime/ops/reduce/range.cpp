#include "runtime/ops/reduce/drivers.h"

#include <algorithm>
#include <atomic>
#include <cinttypes>

#include "runtime/core/view.h"
#include "runtime/tables/reduce_spec.h"

namespace widen {
namespace {

using Wide = __int128_t;

constexpr int64_t kTaskElements = 32768;

// Calls visit(value) for the elements from `first` up to `end`, counted in row-major order.
template <typename Element, typename Visit>
void visit_as(const View &view, int64_t first, int64_t end, const Visit &visit) {
  const int64_t run = view.shape[view.rank - 1];
  const int64_t step = view.strides[view.rank - 1];
  for (int64_t count = 0; first < end; first += count) {
    const auto *values =
        reinterpret_cast<const Element *>(view.at(view.offset_of(first, view.rank)));
    count = std::min(run - first % run, end - first);
#pragma GCC unroll 4
    for (int64_t at = 0; at < count; ++at) visit(values[at * step]);
  }
}

template <typename Visit>
void visit_elements(const View &view, int64_t first, int64_t end, const Visit &visit) {
  switch (view.type) {
    case WIDEN_I8: return visit_as<int8_t>(view, first, end, visit);
    case WIDEN_U8: return visit_as<uint8_t>(view, first, end, visit);
    case WIDEN_I16: return visit_as<int16_t>(view, first, end, visit);
    case WIDEN_I32: return visit_as<int32_t>(view, first, end, visit);
    default: return visit_as<int64_t>(view, first, end, visit);
  }
}

bool fits_i64(Wide value) {
  return value >= INT64_MIN && value <= INT64_MAX;
}

// A product or a sum of squares that has left i64 is held just outside, from where only a factor 0
// brings it back.
Wide accumulate(widen_reduce_op op, Wide total, Wide x) {
  constexpr Wide kOutside = Wide{INT64_MAX} + 2;
  if (op == WIDEN_REDUCE_PROD) return std::clamp(total * x, -kOutside, kOutside);
  return op == WIDEN_REDUCE_SUMSQ ? std::min(total + x * x, kOutside) : total + x;
}

// Every element lies from -1 - bound to bound.
widen_status find_bound(View in, const Execution &execution, int64_t &bound, widen_error *error) {
  in = without_repeats(in);
  View twin = in;
  sort_axes(in, twin);
  join_axes(in, twin);
  const int64_t count = in.elements();
  std::atomic<int64_t> all_bits{0};
  const auto task = [&](int64_t index, Workspace) {
    int64_t bits = 0;
    visit_elements(in, index * kTaskElements, std::min((index + 1) * kTaskElements, count),
                   [&](int64_t value) { bits |= value ^ value >> 63; });
    all_bits |= bits;
    return true;
  };
  const int32_t threads = execution.threads_for(static_cast<double>(count), kTaskElements);
  WIDEN_TRY(execution.run(divide_up(count, kTaskElements), threads, 0, task, error));
  bound = all_bits;
  return WIDEN_OK;
}

}  // namespace

bool may_overflow(const ReduceCall &call) {
  return wraps_in_i64(call.spec) && call.line.elements() > 0 && call.lines.elements() > 0;
}

widen_status check_sums_fit(const ReduceCall &call, const Execution &execution,
                            widen_error *error) {
  const View in = call.in();
  const int64_t length = call.line.elements();
  const widen_reduce_op op = call.spec.op;
  if (op != WIDEN_REDUCE_PROD) {
    int64_t bound = 0;
    WIDEN_TRY(find_bound(in, execution, bound, error));
    if (fits_i64(accumulate(op, 0, Wide{bound} + 1) * length)) return WIDEN_OK;
  }

  std::atomic<bool> all_fit{true};
  const auto task = [&](int64_t line, Workspace) {
    Wide total = op == WIDEN_REDUCE_PROD ? 1 : 0;
    bool always_fits = true;
    visit_elements(in, line * length, (line + 1) * length, [&](int64_t value) {
      total = accumulate(op, total, value);
      always_fits &= fits_i64(total);
    });
    if (!(op == WIDEN_REDUCE_CUMSUM ? always_fits : fits_i64(total))) all_fit = false;
    return true;
  };
  const int32_t threads = execution.threads_for(static_cast<double>(in.elements()), kTaskElements);
  WIDEN_TRY(execution.run(call.lines.elements(), threads, 0, task, error));
  if (all_fit) return WIDEN_OK;
  return fail(error, WIDEN_COULD_OVERFLOW,
              "a %s of these %" PRId64
              " %s values would overflow i64, the widest integer; use an f64 accumulator "
              "(acc=f64), which rounds",
              reduce_op_name(op).c_str(), length, info(in.type).name);
}

}  // namespace widen
