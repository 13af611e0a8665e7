// Rounds A for quantize-a. The product takes one group of many rows at a time, so those lie
// together.
//
//   for row, for run of groups; or, unless rows are dense, for group, for row
//     their largest magnitudes, then their steps, then their q    L1
//     for group: its bytes, and their sums                        registers
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/packing.h"
#include "schedules/cpu/gemm/records.h"
#include "schedules/cpu/groups.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {

using namespace Halide;

void schedule_rounding(const GemmInputs &inputs, const Machine &machine, bool threaded,
                       Func rounded) {
  const BlockFormat &format = block_format(inputs.spec.b);
  const RoundedWords places(format, machine.byte_dot);
  const GroupSplit &split = places.split;
  Groups groups(inputs.conversions, inputs.spec.a, [&](const Expr &k, const Expr &m) {
    // Without the runtime, the rows that fill the last tile are made here.
    return GemmInputs::read(inputs.a, {k, threaded ? min(m, inputs.m - 1) : m});
  });
  round_to_bytes(groups);
  const Var &group = groups.group;
  const Var &row = groups.row;
  const Var &k = groups.k;
  const Var word("word");
  const Var half("half");

  Func bytes("bytes");
  bytes(k, group, row) = saturating_cast<int8_t>(groups.q(k, group, row));
  Func q_words("q_words");
  q_words(word, group, row) = line_as_words(bytes(word, group, row));
  Func half_sums("half_sums");
  Expr half_sum = 0;
  for (int at = 0; at < kGroupWords / 2; ++at)
    half_sum += groups.q(16 * half + 4 * at + k, group, row);
  half_sums(k, half, group, row) = half_sum;
  const auto sums_over = [&](int first_word, int count) {
    std::vector<Expr> sums(4, 0);
    for (int at = 4 * first_word / 16; at < 4 * (first_word + count) / 16; ++at) {
      for (int byte = 0; byte < 4; ++byte) sums[byte] += half_sums(byte, at, group, row);
    }
    return sums;
  };

  Func pairs("pairs");
  const Expr unsigned_pair = alternate_bytes(q_words(word, group, row), half == 1);
  pairs(word, half, group, row) = unsigned_pair | (unsigned_pair & 0x00800080) * 0x1FE;
  const RDom each(0, kGroupWords, "each");
  Func excess("excess");
  excess(group, row) += split.excess_of_q(pairs(each, 0, group, row), pairs(each, 1, group, row));

  std::vector<Expr> words(places.step);
  for (int at = 0; at < places.step; ++at) {
    words[at] = places.has_pairs ? pairs(at % kGroupWords, at / kGroupWords, group, row)
                                 : q_words(at, group, row);
  }
  words.push_back(bits_of(groups.step(group, row)));
  const auto total_over = [&](int first_word, int count) {
    const std::vector<Expr> sums = sums_over(first_word, count);
    return sums[0] + sums[1] + sums[2] + sums[3];
  };
  if (format.has_offset_factors()) {
    for (const int first : {0, kGroupWords / 2})
      words.push_back(bits_of(cast<float>(total_over(first, kGroupWords / 2))));
  } else if (format.has_offset()) {
    words.push_back(bits_of(sum_of_rounded(groups.step(group, row), total_over(0, kGroupWords))));
  }
  const auto add_corrections = [&](const GroupSplit &own) {
    if (!own.corrects()) return;
    for (const Segment &segment : own.segments) {
      words.push_back(places.has_pairs
                          ? bits_of(-excess(group, row))
                          : own.correction(sums_over(segment.first_word, segment.words)));
    }
  };
  add_corrections(split);
  if (split.folds) add_corrections(places.row_split);
  rounded(word, row, group) = mux(word, words);

  rounded.bound(word, 0, places.count).unroll(word);
  // A group is one long chain of instructions, and short loops overlap several. But rows that are
  // not dense may share their cache lines, so those take each group together.
  constexpr int kRunGroups = 8;
  const Var run("run");
  const Var outer("outer");
  const auto take_runs = [&](Stage stage, bool dense) {
    if (dense) {
      stage.split(group, run, group, kRunGroups, TailStrategy::GuardWithIf);
      stage.reorder(group, run, row).never_partition(run, group);
    } else {
      stage.split(group, outer, group, 1).split(row, row, run, 1).reorder(group, run, row, outer);
    }
    if (threaded) stage.parallel(dense ? row : outer, 8, TailStrategy::GuardWithIf);
  };
  if (inputs.spec.a_layout == kAnyA) take_runs(rounded.specialize(is_dense(inputs.a, 0)), true);
  take_runs(rounded, inputs.spec.a_layout == kRowMajorA);
  schedule_groups(groups, LoopLevel(rounded, run), kRunGroups);
  const LoopLevel level(rounded, group);
  bytes.bound(k, 0, kGroupLength).vectorize(k);
  q_words.bound(word, 0, kGroupWords).vectorize(word);
  half_sums.bound(k, 0, 4).bound(half, 0, 2).vectorize(k).unroll(half);
  pairs.bound(word, 0, kGroupWords).bound(half, 0, 2).vectorize(word).unroll(half);
  excess.update().atomic().vectorize(each);
  for (Func stage : {bytes, q_words, half_sums, pairs, excess})
    stage.compute_at(level).store_in(MemoryType::Stack).bound_extent(group, 1).bound_extent(row, 1);
}

}  // namespace widen
