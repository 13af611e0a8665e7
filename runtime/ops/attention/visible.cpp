#include "runtime/ops/attention/visible.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "runtime/tables/row_spec.h"

namespace widen {
namespace {

// A query's row of the mask, as stored bits.
template <typename Bits>
struct MaskRow {
  const char *data;
  int64_t step;
  Bits hiding;

  Bits operator[](int64_t key) const {
    Bits bits = 0;
    memcpy(&bits, data + key * step * static_cast<int64_t>(sizeof(Bits)), sizeof(Bits));
    return bits;
  }
  bool shows(int64_t key) const { return (*this)[key] != hiding; }
};

template <typename Use>
auto with_row(const View &mask, const char *data, const Use &use) {
  const int64_t step = mask.strides[mask.rank - 1];
  const uint32_t hiding = hiding_code(mask.type);
  switch (info(mask.type).bytes()) {
    case 1: return use(MaskRow<uint8_t>{data, step, static_cast<uint8_t>(hiding)});
    case 2: return use(MaskRow<uint16_t>{data, step, static_cast<uint16_t>(hiding)});
    default: return use(MaskRow<uint32_t>{data, step, hiding});
  }
}

template <typename Bits>
Span span_of(const MaskRow<Bits> &row, int32_t keys) {
  constexpr int32_t kRun = 128;
  const MaskRow<Bits> dense{row.data, 1, row.hiding};
  Span span;
  Bits added = 0;
  for (int32_t first = 0; first < keys; first += kRun) {
    const int32_t end = std::min(first + kRun, keys);
    Bits count = 0;
    const auto take = [&](Bits bits) {
      const Bits shown = bits != row.hiding ? std::numeric_limits<Bits>::max() : 0;
      count -= shown;
      added |= bits & shown;
    };
    if (row.step == 1 && end - first == kRun) {
      // The compiler makes vectors of so fixed a loop.
      for (int64_t at = 0; at < kRun; ++at) take(dense[first + at]);
    } else {
      for (int32_t key = first; key < end; ++key) take(row[key]);
    }
    if (count == 0) continue;
    if (span.count == 0) span.first = first;
    span.end = end;
    span.count += count;
  }
  if (span.count == 0) return span;
  while (!row.shows(span.first)) ++span.first;
  while (!row.shows(span.end - 1)) --span.end;
  // The sign of a zero changes no weight.
  span.adds = sizeof(Bits) > 1 && static_cast<Bits>(added << 1) != 0;
  return span;
}

bool sees_the_same(const BandRow &first, const BandRow &second) {
  return first.mask == second.mask && first.span.end == second.span.end;
}

// Those of `among` that the row sees, by their places there.
Indices places_of(const View &mask, const BandRow &row, const Indices &among, int32_t *room) {
  const Span &span = row.span;
  if (span.count == 0) return {};
  const auto first = static_cast<int32_t>(
      among.list != nullptr
          ? std::lower_bound(among.list, among.list + among.count, span.first) - among.list
          : span.first - among.first);
  if (among[first + span.count - 1] == span.end - 1) return {first, span.count};
  with_row(mask, row.mask, [&](const auto &elements) {
    for (int32_t place = first, count = 0; count < span.count; ++place) {
      room[count] = place;
      count += elements.shows(among[place]) ? 1 : 0;
    }
  });
  return {first, span.count, room};
}

// `hull` has all the keys that the rows see.
Indices list_keys(const View &mask, const BandRow *rows, int64_t count, const Indices &hull,
                  int32_t *room) {
  std::fill_n(room, hull.count, 0);
  for (const BandRow *row = rows; row < rows + count; ++row) {
    if (row > rows && sees_the_same(*row, row[-1])) continue;
    with_row(mask, row->mask, [&](const auto &elements) {
      for (int32_t key = row->span.first; key < row->span.end; ++key)
        room[key - hull.first] |= elements.shows(key) ? 1 : 0;
    });
  }
  int32_t listed = 0;
  for (int32_t at = 0; at < hull.count; ++at) {
    const int32_t is_seen = room[at];
    room[listed] = hull.first + at;
    listed += is_seen;
  }
  return {hull.first, listed, room};
}

}  // namespace

Indices Indices::part(int64_t from, int64_t most) const {
  if (from >= count) return {};
  return {(*this)[from], static_cast<int32_t>(std::min(most, count - from)),
          list != nullptr ? list + from : nullptr};
}

Spans::Spans(const AttentionCall &call) : call_(call) {
  if (call.mask.present()) heads_ = call.mask.strides[call.mask.rank - 3] != 0 ? call.heads : 1;
}

int64_t Spans::bytes() const {
  return call_.batches * heads_ * call_.queries * static_cast<int64_t>(sizeof(Span));
}

widen_status Spans::find(char *memory, const Execution &execution, widen_error *error) {
  table_ = reinterpret_cast<Span *>(memory);
  const auto task = [&](int64_t index, Workspace) {
    const int64_t query = index % call_.queries;
    const int64_t head = index / call_.queries % heads_;
    const int64_t batch = index / call_.queries / heads_;
    const auto keys = static_cast<int32_t>(std::max<int64_t>(call_.keys_seen(batch, query), 0));
    table_[index] = with_row(call_.mask, element_of(call_.mask, batch, head, query),
                             [keys](const auto &row) { return span_of(row, keys); });
    return true;
  };
  constexpr double kElementsForAThread = 1 << 17;
  const int64_t rows = call_.batches * heads_ * call_.queries;
  const double elements = static_cast<double>(rows) * static_cast<double>(call_.keys);
  return execution.run(rows, execution.threads_for(elements, kElementsForAThread), 0, task, error);
}

Span Spans::of(int64_t batch, int64_t head, int64_t query) const {
  if (heads_ > 0) return table_[(batch * heads_ + (heads_ > 1 ? head : 0)) * call_.queries + query];
  const auto keys = static_cast<int32_t>(std::max<int64_t>(call_.keys_seen(batch, query), 0));
  return {0, keys, keys};
}

Indices join_keys(const View &mask, BandRow *rows, int64_t count, int32_t *room, int64_t longest) {
  Span hull;
  bool is_run = true;
  for (const BandRow *row = rows; row < rows + count; ++row) {
    const Span &span = row->span;
    if (span.count == 0) continue;
    if (hull.count == 0) hull = span;
    is_run &= !span.has_holes() && span.first <= hull.end && span.end >= hull.first;
    hull.first = std::min(hull.first, span.first);
    hull.end = std::max(hull.end, span.end);
  }
  Indices keys{hull.first, hull.end - hull.first};
  if (!is_run) keys = list_keys(mask, rows, count, keys, room);
  for (int64_t at = 0; at < count; ++at) {
    rows[at].places = at > 0 && sees_the_same(rows[at], rows[at - 1])
                          ? rows[at - 1].places
                          : places_of(mask, rows[at], keys, room + (at + 1) * longest);
  }
  return keys;
}

}  // namespace widen
