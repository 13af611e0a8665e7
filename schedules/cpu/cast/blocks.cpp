// Casts of block formats: one record at a time, with lanes along its weights.
#include "generators/formats/blocks.h"
#include "schedules/cpu/cast/cast.h"
#include "schedules/cpu/groups.h"

namespace widen {

using namespace Halide;

void schedule_decoding(const Func &in, const Spec &spec, const Conversions &conversions, Func out) {
  const TypeInfo &type = info(spec.in);
  const Var column("column");
  const Var row("row");
  const Var record("record");
  const Var lane("lane");
  const auto read = [&](const Expr &at, int bytes) {
    const Expr first = column / type.record_elements * type.bytes();
    return joined_bytes(bytes, [&](int byte) { return in(first + at + byte, row); });
  };
  const Record weights{block_format(spec.in), conversions, read};
  const Expr weight = weights.weight(column % type.record_elements);
  out(column, row) = conversions.convert(WIDEN_F32, weight, spec.out);
  // No plane has a shorter run of bytes, so each vector is one load.
  out.split(column, record, column, type.record_elements, TailStrategy::RoundUp);
  out.split(column, column, lane, 16).vectorize(lane).unroll(column);
}

void schedule_encoding(const Func &in, const Spec &spec, const Conversions &conversions, Func out) {
  const BlockFormat &format = block_format(spec.out);
  const int bytes = info(spec.out).bytes();
  Groups groups(conversions, spec.in, [&](const Expr &k, const Expr &row) { return in(k, row); });
  round_to_format(groups, format);
  const Var byte("byte");
  const Var record("record");
  out(byte, groups.row) =
      record_byte(groups, conversions, format, byte % bytes, byte / bytes, groups.row);
  out.split(byte, record, byte, bytes, TailStrategy::RoundUp).unroll(byte);
  schedule_groups(groups, LoopLevel(out, record));
}

}  // namespace widen
