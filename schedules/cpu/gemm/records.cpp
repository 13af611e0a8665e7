#include "schedules/cpu/gemm/records.h"

#include "runtime/tables/extents.h"
#include "schedules/lowering/intrinsics.h"
#include "schedules/lowering/prefetch.h"

namespace widen {

using namespace Halide;

RecordReader::RecordReader(const GemmInputs &inputs, int lanes, int columns, int prefetch_bytes,
                           Cache into)
    : inputs_(inputs),
      format_(block_format(inputs.spec.b)),
      lanes_(lanes),
      columns_(columns),
      prefetch_bytes_(prefetch_bytes),
      into_(into) {}

Record RecordReader::record_of(const std::function<Expr(const Expr &)> &word) const {
  const auto read = [&format = format_, word](const Expr &at, int bytes) {
    if (format.loose_bytes() != 0 && Internal::is_const(at, format.scale_at))
      return word(format.words());
    Expr whole = word((at - format.words_at()) / 4);
    if (bytes == 4) return whole;
    return whole >> cast<uint32_t>((at - format.words_at()) % 4 * 8) & ((1 << 8 * bytes) - 1);
  };
  return {format_, inputs_.conversions, read};
}

// Those past the edge repeat the last one.
Expr RecordReader::packed_panel(const Expr &strip) const {
  const Expr panel = strip / (kBlockPanelColumns / lanes_);
  return columns_ == kBlockPanelColumns ? panel : min(panel, extent_of(inputs_.panels, 2) - 1);
}

Expr RecordReader::packed_word(const Expr &lane, const Expr &word, const Expr &strip,
                               const Expr &record) const {
  const Expr column = strip % (kBlockPanelColumns / lanes_) * lanes_ + lane;
  const Expr panel = packed_panel(strip);
  Expr whole = GemmInputs::read(inputs_.panels, {column, record * format_.words() + word, panel});
  if (format_.loose_bytes() == 0) return whole;
  return select(Internal::simplify(word == format_.words()),
                cast<uint32_t>(GemmInputs::read(inputs_.loose, {column, record, panel})), whole);
}

Record RecordReader::packed(const Expr &lane, const Expr &strip, const Expr &record) const {
  return record_of([=](const Expr &word) { return packed_word(lane, word, strip, record); });
}

// Each panel is one stream, which the next panel continues.
Expr RecordReader::with_packed_hints(Expr value, const Expr &strip, const Expr &group) const {
  // A record's scales are read first, even if they lie at its end.
  const int bytes_ahead = prefetch_bytes_ + format_.scale_at * kBlockPanelColumns;
  const int group_bytes =
      format_.words() * 4 * kBlockPanelColumns * kGroupLength / info(format_.type).record_elements;
  const Expr panel_bytes = cast<int64_t>(stride_of(inputs_.panels, 2)) * 4;
  const Expr ahead = group * group_bytes + bytes_ahead;
  // But where several are read side by side, the next of this stream is further on.
  const Expr skipped = select(ahead >= panel_bytes, columns_ / kBlockPanelColumns - 1, 0);
  const Expr panel = packed_panel(strip) + skipped;
  // The strips of a panel share its hints.
  const int strips = kBlockPanelColumns / lanes_;
  const int share = static_cast<int>(round_up(divide_up(group_bytes, strips), kCacheLineBytes));
  const Expr first = panel * panel_bytes + (ahead + strip % strips * share);
  const auto ask_for_share = [&](int nearer) {
    for (int at = 0; at < share; at += kCacheLineBytes)
      value = prefetching_byte(value, inputs_.panels, first + (at - nearer), into_);
  };
  ask_for_share(0);
  // A record that ends in its scales is read out of order. On Zen 5, asking twice then pays.
  if (into_ == Cache::kL1 && format_.scale_at != 0) ask_for_share(bytes_ahead - prefetch_bytes_);
  if (format_.loose_bytes() == 0) return value;
  const int groups = info(format_.type).record_elements / kGroupLength;
  const Expr loose = panel * stride_of(inputs_.loose, 2) +
                     (group + bytes_ahead / group_bytes) / groups * kBlockPanelColumns;
  return select(
      strip % strips == 0,
      prefetching_byte(value, inputs_.loose, cast<int64_t>(loose) * format_.loose_bytes(), into_),
      value);
}

// Words are transposed four at a time, counted from the record's end, so that no load passes it.
Expr RecordReader::unpacked_word(const Expr &lane, const Expr &word, const Expr &strip,
                                 const Expr &record) const {
  const int bytes = info(format_.type).bytes();
  const ByteColumns columns{inputs_.b, stride_of(inputs_.b, 0), inputs_.n - 1};
  const auto transposed = [&](const Expr &at, const Expr &place) {
    return transposed_word(columns, strip * lanes_, lane, record * bytes + at, place);
  };
  const Expr counted = word - format_.words() % 4;
  const Expr first = select(counted < 0, 0, word - counted % 4);
  Expr value = transposed(format_.words_at() + 4 * first, word - first);
  if (format_.loose_bytes() != 0) {
    const Expr loose = format_.scale_at == 0
                           ? transposed(0, 0) & ((1 << 8 * format_.loose_bytes()) - 1)
                           : transposed(bytes - 16, 3) >> 16;
    value = select(word == format_.words(), loose, value);
  }
  // Short columns side by side defeat the hardware's prefetcher. The next ones are asked for in the
  // order of their memory, a share with each word.
  const int lines = static_cast<int>(divide_up(int64_t{bytes} * lanes_, kCacheLineBytes));
  const int strips = columns_ / lanes_;
  const Expr next = cast<int64_t>((strip / strips + 1) * columns_) * columns.stride;
  const Expr share = cast<int64_t>(record * strips + strip % strips) * (bytes * lanes_);
  for (int line = 0; line < lines; line += format_.words()) {
    const Expr hinted =
        prefetching_byte(value, inputs_.b, next + share + (line + word) * kCacheLineBytes, into_);
    value = select(word < std::min(lines - line, format_.words()), hinted, value);
  }
  return value;
}

Func RecordReader::copy(BLayout only) const {
  const Var lane("lane");
  const Var word("word");
  const Var strip("strip");
  const Var record("record");
  const int32_t layout = only != kAnyB              ? only
                         : inputs_.panels.defined() ? inputs_.spec.b_layout
                                                    : kTransposedB;
  const Expr group = record * (info(format_.type).record_elements / kGroupLength);
  const auto from_packed = [&] {
    const Expr value = packed_word(lane, word, strip, record);
    const int groups = info(format_.type).record_elements / kGroupLength;
    return select(word < groups, with_packed_hints(value, strip, group + word), value);
  };
  const auto transposed = [&] { return unpacked_word(lane, word, strip, record); };
  Func words("records");
  words(lane, word, strip, record) = layout == kPackedB ? from_packed()
                                     : layout == kTransposedB
                                         ? transposed()
                                         : select(inputs_.b_is_packed, from_packed(), transposed());
  words.bound(lane, 0, lanes_)
      .bound(word, 0, format_.words() + (format_.loose_bytes() != 0 ? 1 : 0));
  words.never_partition_all().vectorize(lane).unroll(word);
  if (layout == kAnyB) words.specialize(inputs_.b_is_packed);
  return words;
}

Record RecordReader::copied(const Func &words, const Expr &lane, const Expr &strip,
                            const Expr &record) const {
  return record_of([=](const Expr &word) { return Expr(words(lane, word, strip, record)); });
}

}  // namespace widen
