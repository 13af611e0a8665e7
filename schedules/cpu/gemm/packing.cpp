#include "schedules/cpu/gemm/packing.h"

#include <algorithm>
#include <functional>
#include <map>

#include "generators/algorithms/gemm/algorithm.h"
#include "schedules/cpu/gemm/records.h"
#include "schedules/cpu/transpose.h"
#include "schedules/lowering/cpu.h"
#include "schedules/lowering/intrinsics.h"
#include "schedules/lowering/prefetch.h"

namespace widen {

using namespace Halide;

namespace {

const Var lane("lane");
const Var column("column");
const Var vector("vector");
const Var line("line");
const Var step("step");
const Var chunk("chunk");  // of `lanes` steps
const Var row("row");
const Var strip("strip");  // of `lanes` rows
const Var panel("panel");
const Var batch("batch");

// Rows that are far apart are new to the hardware prefetcher, so each is asked for this early.
constexpr int kRowsAhead = 8;

// Picks among a pack's ways to read its source. Each gets a loop nest of its own.
struct Path {
  Expr condition;
  std::function<Expr()> word;
  std::function<void(Stage)> schedule;
};

// The last path is taken if no other is.
void define_paths(Func &packed, const std::vector<Var> &at, const std::vector<Path> &paths) {
  Expr word = paths.back().word();
  for (auto path = paths.rbegin() + 1; path != paths.rend(); ++path) {
    word = select(path->condition, path->word(), word);
  }
  packed(at) = word;
  packed.store_in(MemoryType::Heap).never_partition_all();
  for (const Path &path : paths) {
    path.schedule(&path == &paths.back() ? Stage(packed) : packed.specialize(path.condition));
  }
}

}  // namespace

// A or B, with `index` along M or N.
struct Packing::Matrix {
  std::function<Expr(const Expr &k, const Expr &index)> read;
  std::function<Expr(const Expr &stored, const Expr &index)> convert;
  Expr extent;
  int offset;
  bool strided;
  const GemmInputs &inputs;

  // `value`, and a prefetch of the element at (k, index).
  Expr with_next(const Expr &value, const Expr &k, const Expr &index) const {
    const std::map<std::string, Expr> first_lane = {{lane.name(), 0}, {column.name(), 0}};
    if (strided) return value;
    // Halide takes the probe for a read, and believes no promise about a lone point.
    const Expr probe =
        inputs.is_checked ? read(min(k, inputs.k - 1), min(index, extent - 1)) : read(k, index);
    return prefetching(value, Internal::substitute(first_lane, probe));
  }

  // A strided vector is loaded lane by lane, so a mask would only add branches.
  template <typename Read>
  Expr up_to(const Expr &end, const Expr &position, const Read &read_at) const {
    if (!strided) return masked(likely(position < end), read_at(position));
    const Expr value = read_at(min(position, end - 1));
    return select_exactly(position < end, value, cast(value.type(), 0));
  }
};

Packing::Matrix Packing::matrix_a(bool strided) const {
  return {[this](const Expr &k, const Expr &m) {
            return GemmInputs::read(inputs_.a, {k, m}, batch);
          },
          [this](const Expr &stored, const Expr &m) { return convert_a(stored, m); },
          inputs_.m,
          a_offset(),
          strided,
          inputs_};
}

Packing::Matrix Packing::matrix_b(bool strided) const {
  return {[this](const Expr &k, const Expr &n) {
            return GemmInputs::read(inputs_.b, {n, k}, batch);
          },
          [this](const Expr &stored, const Expr &n) { return convert_b(stored, n); },
          inputs_.n,
          b_offset(),
          strided,
          inputs_};
}

int Packing::a_offset() const {
  return inputs_.spec.a != tile_.offset_a ? 0 : tile_.a == WIDEN_U8 ? 128 : -128;
}

int Packing::b_offset() const {
  return inputs_.spec.b == WIDEN_U8 && tile_.b == WIDEN_I8 ? -128 : 0;
}

Expr Packing::convert(widen_type from, const Expr &stored, widen_type to,
                      const Expr &zero_point) const {
  if (tile_.step_length == 1)
    return centred(inputs_.conversions, from, stored, zero_point, storage_type(to));
  if (from == to) return stored;
  if (to == WIDEN_BF16)
    return cast<uint16_t>(bits_of(inputs_.conversions.widen(from, stored, Float(32))) >> 16);
  // Between the two kinds of byte, this adds or subtracts 128.
  return info(to).bytes() == 1 ? reinterpret(storage_type(to), bits_of(stored) ^ 0x80)
                               : cast(storage_type(to), stored);
}

Expr Packing::convert_a(const Expr &stored, const Expr &m) const {
  return convert(inputs_.spec.a, stored, tile_.a, inputs_.zero_of_row(min(m, inputs_.m - 1)));
}

Expr Packing::convert_b(const Expr &stored, const Expr &n) const {
  return convert(inputs_.spec.b, stored, tile_.b, inputs_.zero_of_column(min(n, inputs_.n - 1)));
}

// For vectors of `width` that run along `index`.
Expr Packing::word_across(const Matrix &matrix, const Expr &step, const Expr &index,
                          int width) const {
  std::vector<Expr> members;
  for (int member = 0; member < tile_.step_length; ++member) {
    const Expr k = step * tile_.step_length + member;
    const auto read_at = [&](const Expr &at) { return matrix.read(min(k, inputs_.k - 1), at); };
    Expr stored = matrix.up_to(matrix.extent, index, read_at);
    const int in_line = kCacheLineBytes / stored.type().bytes();
    for (int first = 0; first < width; first += in_line) {
      stored = matrix.with_next(stored, k + kRowsAhead, index + first);
    }
    const Expr value = matrix.convert(stored, index);
    members.push_back(tile_.step_length == 1 ? value
                                             : select(k < inputs_.k, value, cast(value.type(), 0)));
  }
  if (tile_.step_length == 1) return members[0];
  if (descending()) std::reverse(members.begin(), members.end());
  return word_of(members);
}

// For vectors that run along k.
Expr Packing::element_along(const Matrix &matrix, const Expr &k, const Expr &index,
                            int ahead) const {
  const auto read_at = [&](const Expr &at) {
    return matrix.read(at, min(index, matrix.extent - 1));
  };
  const Expr stored = matrix.up_to(inputs_.k, k, read_at);
  const Expr value = matrix.convert(matrix.with_next(stored, k, index + ahead), index);
  return matrix.offset == 0 ? value : select(k < inputs_.k, value, cast(value.type(), 0));
}

// The at[0]-th word of a line of elements.
Expr Packing::word_of_line(const Func &line, const std::vector<Expr> &at, bool reverse) const {
  if (tile_.step_length == 1) return line(at);
  const Expr word = line_as_words(line(at), line.type().bits() * tile_.step_length);
  return reverse ? word << 16 | word >> 16 : word;
}

Expr Packing::word_of_weights(const Func &packed) const {
  const auto element = [&](const Expr &index, const Expr &packed_step) {
    return convert_b(GemmInputs::read(inputs_.panels, {index, packed_step, panel}),
                     panel * tile_.columns() + index / weights_.step_length);
  };
  if (weights_.step_length != tile_.step_length)
    return element(column * 2 + 1 - step % 2, step / 2);
  if (tile_.step_length == 1) return element(column, step);

  Func elements("packed_elements");
  elements(lane, line, vector, step, panel) =
      element(vector * tile_.lanes * tile_.step_length + lane, step);
  schedule_square(elements, tile_.lanes * tile_.step_length, 1, LoopLevel(packed, vector));
  const Expr word =
      word_of_line(elements, {column % tile_.lanes, 0, column / tile_.lanes, step, panel}, false);
  // The offset must not reach the padding.
  const Expr padding = cast<uint32_t>(max((step + 1) * tile_.step_length - inputs_.k, 0));
  return b_offset() == 0 ? word : word & (word.type().max() >> padding * 8);
}

Expr Packing::transposed_b_word(const Func &packed) const {
  const int lanes = tile_.lanes;
  const LoopLevel level(packed, chunk);
  Func elements("b_lines");
  elements(lane, line, chunk, vector, panel, batch) =
      element_along(matrix_b(), chunk * lanes * tile_.step_length + lane,
                    panel * tile_.columns() + vector * lanes + line, lanes);
  schedule_square(elements, lanes * tile_.step_length, lanes, level);
  // Without masks, each line brings a long path for the edge.
  if (has_masks_) elements.unroll(line);
  Func words("b_words");
  words(lane, line, chunk, vector, panel, batch) =
      word_of_line(elements, {lane, line, chunk, vector, panel, batch}, descending());
  return transpose_square(words, lanes, level)(column % lanes, step % lanes, step / lanes,
                                               column / lanes, panel, batch);
}

Expr Packing::transposed_a_word(const Func &packed) const {
  const int lanes = tile_.lanes;
  const LoopLevel level(packed, strip);
  Func words("a_words");
  words(lane, line, strip, chunk, batch) =
      word_across(matrix_a(), chunk * lanes + line, strip * lanes + lane, lanes);
  schedule_square(words, lanes, lanes, level);
  return transpose_square(words, lanes, level)(step % lanes, row % lanes, row / lanes, step / lanes,
                                               batch);
}

Func Packing::pack_a(bool any_layout) const {
  const int lanes = tile_.lanes;
  const int32_t layout = any_layout ? inputs_.spec.a_layout : kRowMajorA;
  Func packed(kPackedNames[0]);
  const auto along_word = [&](bool strided) {
    Func elements("a_line");
    elements(lane, line, chunk, row, batch) =
        element_along(matrix_a(strided), chunk * lanes * tile_.step_length + lane, row, tile_.rows);
    schedule_square(elements, lanes * tile_.step_length, 1, LoopLevel(packed, chunk));
    return word_of_line(elements, {step % lanes, 0, step / lanes, row, batch}, descending());
  };
  const auto along = [&](Stage stage) {
    stage.split(step, chunk, lane, lanes, TailStrategy::RoundUp)
        .vectorize(lane)
        .partition(chunk, Partition::Auto);
  };
  const auto transposed = [&](Stage stage) {
    stage.tile(step, row, chunk, strip, lane, line, lanes, lanes, TailStrategy::RoundUp)
        .reorder(lane, line, strip, chunk)
        .vectorize(lane)
        .unroll(line);
  };

  std::vector<Path> paths;
  if (layout != kRowMajorA)
    paths.push_back(
        {is_dense(inputs_.a, 1), [&] { return transposed_a_word(packed); }, transposed});
  if (layout == kAnyA)
    paths.push_back({is_dense(inputs_.a, 0), [&] { return along_word(false); }, along});
  if (layout != kTransposedA)
    paths.push_back({{}, [&] { return along_word(layout == kAnyA); }, along});
  define_paths(packed, {step, row, batch}, paths);
  if (tile_.a_by_lane) packed.reorder_storage(row, step, batch);
  return packed;
}

// One vector of columns at a time: the words of a record, then each group of its weights.
Func Packing::pack_decoded() const {
  const BlockFormat &format = block_format(inputs_.spec.b);
  const int length = info(format.type).record_elements;
  const int lanes = tile_.lanes;
  const RecordReader reader(inputs_, lanes, tile_.columns(), tile_.prefetch_bytes);
  Func words = reader.copy(kAnyB);
  const Var record("record");
  const Var group("group");
  const Record of_step = reader.copied(words, lane, strip, group / (length / kGroupLength));
  const Expr in_record = group % (length / kGroupLength);
  Func codes("codes");
  codes(lane, line, group, strip) = of_step.unsigned_codes(in_record * kGroupLength + 4 * line, 4);
  std::vector<Func> stages = {codes};
  const auto at = [&](const Func &stage, const Expr &part) {
    return stage(column % lanes, part, step / kGroupLength, panel * tile_.vectors + column / lanes);
  };
  const auto kept = [&](const Expr &value, const Expr &part) {
    if (!value.defined()) return value;
    stages.emplace_back("scales")(lane, line, group, strip) = value;
    return Expr(at(stages.back(), part));
  };
  const Expr code = at(codes, step % kGroupLength / 4) >> cast<uint32_t>(step % 4 * 8) & 0xFF;
  const Expr scale = kept(of_step.scale(in_record), 0);
  const Expr half = in_record * kGroupLength + 16 * line;
  const Expr factor = kept(of_step.factor(half), step / 16 % 2);
  const Expr offset =
      kept(of_step.whole_offset(half), format.has_offset_factors() ? step / 16 % 2 : 0);

  Func packed(kPackedNames[1]);
  packed(column, step, panel, batch) = decoded_weight(format, code, scale, factor, offset);
  packed.store_in(MemoryType::Heap).never_partition_all();
  packed.bound(column, 0, tile_.columns()).align_bounds(step, length);
  packed.split(column, vector, lane, lanes)
      .split(step, record, step, length, TailStrategy::RoundUp);
  packed.split(step, group, step, kGroupLength).reorder(lane, step, group, vector, record);
  packed.vectorize(lane).unroll(step);
  words.compute_at(packed, vector).store_in(MemoryType::Heap);
  for (const Var &outer : {strip, record}) words.bound_extent(outer, 1);
  for (Func &stage : stages) {
    stage.compute_at(packed, group).store_in(MemoryType::Register);
    stage.bound(lane, 0, lanes).vectorize(lane).unroll(line);
    for (const Var &outer : {group, strip}) stage.bound_extent(outer, 1);
  }
  return packed;
}

Func Packing::pack_b() const {
  if (is_block(inputs_.spec.b)) return pack_decoded();
  const int32_t layout = inputs_.spec.b_layout;
  Func packed(kPackedNames[1]);
  const auto across_word = [&](bool strided) {
    return word_across(matrix_b(strided), step, panel * tile_.columns() + column, tile_.columns());
  };
  // Each order follows its source through memory.
  const auto copied = [&](Stage stage) {
    stage.split(column, vector, lane, tile_.lanes).vectorize(lane);
  };
  const auto across = [&](Stage stage) {
    stage.reorder(column, panel, step).vectorize(column).partition(panel, Partition::Auto);
  };
  const auto gathered = [&](Stage stage) { stage.vectorize(column, tile_.lanes); };
  const auto transposed = [&](Stage stage) {
    stage.split(column, vector, lane, tile_.lanes)
        .split(step, chunk, line, tile_.lanes, TailStrategy::RoundUp)
        .reorder(lane, line, chunk, vector)
        .partition(chunk, Partition::Auto)
        .vectorize(lane)
        .unroll(line);
  };

  std::vector<Path> paths;
  const auto may_be = [&](BLayout wanted) { return layout == kAnyB || layout == wanted; };
  if (may_be(kPackedB) && inputs_.panels.defined()) {
    paths.push_back({inputs_.b_is_packed, [&] { return word_of_weights(packed); }, copied});
  }
  if (may_be(kTransposedB))
    paths.push_back(
        {is_dense(inputs_.b, 1), [&] { return transposed_b_word(packed); }, transposed});
  if (may_be(kRowMajorB))
    paths.push_back({is_dense(inputs_.b, 0), [&] { return across_word(false); }, across});
  if (layout == kAnyB) paths.push_back({{}, [&] { return across_word(true); }, gathered});
  define_paths(packed, {column, step, panel, batch}, paths);
  packed.bound(column, 0, tile_.columns());
  return packed;
}

}  // namespace widen
