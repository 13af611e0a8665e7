#include "schedules/gpu/gemm/group_sums.h"

#include "schedules/gpu/gemm/matrices.h"
#include "schedules/gpu/groups.h"

namespace widen::gpu {
namespace {

using namespace Halide;

// A share is two words, which is what one lane gives to tensor cores.
constexpr int kGroupShares = kGroupLength / kWordBytes;
static_assert(kRoundedWords == kGroupShares + 1);

Expr half_of(const Expr &pair, const Expr &half) {
  return cast<uint32_t>(pair >> cast<uint32_t>(32 * half));
}

Expr two_shorts(const Expr &low, const Expr &high) {
  return (low & 0xFFFF) | high << 16;
}
Expr short_of(const Expr &word, int half) {
  return cast<int32_t>(cast<int16_t>(word >> 16 * half));
}

// An f32 that was an f16 has room in its low byte for two factors of four bits.
Expr with_nibbles(const Expr &value, const Expr &low, const Expr &high) {
  return bits_of(value) >> 8 << 8 | cast<uint32_t>(low | high << 4);
}
Expr nibble_of(const Expr &word, int half) {
  return cast<int32_t>(word >> 4 * half & 15);
}

}  // namespace

std::pair<int, int> schedule_rounding(Kernel &kernel) {
  Groups groups = groups_of(kernel, kA, kernel.spec.a);
  round_to_bytes(groups);
  const Var &thread = kernel.thread;
  const auto store = [&](int at, const Expr &word) {
    return store_in_group(kernel, kOut, kRoundedWords, at, word);
  };
  Expr half_sums[] = {0, 0};
  Expr stores = 0;
  for (int at = 0; at < kGroupShares; ++at) {
    Expr word = cast<uint64_t>(0);
    for (int byte = 0; byte < kWordBytes; ++byte) {
      const Expr q = groups.q(at * kWordBytes + byte, 0, thread);
      word = word | cast<uint64_t>(cast<uint8_t>(q)) << 8 * byte;
      half_sums[2 * at / kGroupShares] += q;
    }
    stores += store(at, word);
  }
  const Expr step = groups.step(0, thread);
  const Expr sums = block_format(kernel.spec.b).has_offset_factors()
                        ? two_shorts(half_sums[0], half_sums[1])
                        : sum_of_rounded(step, half_sums[0] + half_sums[1]);
  stores += store(kGroupShares, pair_of(step, sums));
  return schedule_groups(kernel, groups, stores);
}

GroupSums::GroupSums(Kernel &kernel, const GemmTile &tile)
    : TileTotals(tile, {}),
      kernel_(kernel),
      format_(block_format(kernel.spec.b)),
      split_(format_, {.unsigned_codes = false, .products = 4}),
      depth_(WIDEN_FIELD(kernel, Int(32), count)) {
  Products products(kernel.spec, depth_, 1, reinterpret<uint32_t>(depth_) >> 31);
  products.at = {column_, row_, across_, down_};
  products.block_length = kFloatBlock;
  // Groups past the depth have factors of 0, and so leave a total as it is. With no test for them,
  // a chunk's loads can all be in flight at once.
  const QuantizedSums sums = accumulate_groups(products, split_, operands(), !is_shared());
  blocks_ = sums.blocks;
  segments_ = sums.segments;
  totals_ = add_blocks(products, blocks_);
}

Expr GroupSums::operator()(const Expr &column, const Expr &row) const {
  return total_beside(column, row, tile_.columns.own_of(column), tile_.rows.own_of(row));
}

Expr GroupSums::first_k() const {
  return cast<uint32_t>(block_) * kFloatBlock +
         cast<uint32_t>((chunk_ * tile_.steps + step_) * kGroupLength);
}

Expr GroupSums::within_depth(const Expr &factors) const {
  return select(first_k() < cast<uint32_t>(depth_), factors, cast<uint64_t>(0));
}

GroupSums::Packed GroupSums::pack_a() const {
  const Expr row =
      min(kernel_.block(1) * tile_.rows.extent() + kernel_.index(place_), kernel_.extent(1) - 1);
  const Expr group = min(first_k(), cast<uint32_t>(depth_) - 1) / kGroupLength;
  const auto word = [&](const Expr &at) {
    const Expr in_row = kernel_.index(group) * kRoundedWords + kernel_.index(at);
    const Expr index = kernel_.offset(kA, 0, row) + in_row;
    if (!tile_.uses_mma) return Kernel::load(kA, UInt(64), index, Internal::const_true());
    return pair_of(Kernel::load_word(kA, 8, index, 0), Kernel::load_word(kA, 8, index, 1));
  };
  Packed packed{Func("a_tile"), Func("a_factors")};
  packed.words(member_, place_, step_, chunk_, block_) = word(member_);
  packed.factors(member_, place_, step_, chunk_, block_) = within_depth(word(kGroupShares));
  return packed;
}

GroupSums::Packed GroupSums::pack_b() const {
  const Expr column = kernel_.block(0) * tile_.columns.extent() + kernel_.index(place_);
  const Expr group =
      (chunk_ * tile_.steps + step_) % (info(format_.type).record_elements / kGroupLength);
  const Expr first = group * kGroupLength;
  const auto word = [&](const Record &record) {
    const Expr at = first + member_ * kWordBytes;
    return pair_of(record.signed_codes(at), record.signed_codes(at + 4));
  };
  const auto factors = [&](const Record &record) {
    if (format_.has_offset_factors()) {
      return within_depth(pair_of(
          with_nibbles(record.scale(group), record.factor(first), record.factor(first + 16)),
          with_nibbles(record.offset(group), record.offset_factor(first),
                       record.offset_factor(first + 16))));
    }
    Expr second = format_.has_offset() ? record.offset(group) : Expr(0);
    if (format_.has_factors()) second = two_shorts(record.factor(first), record.factor(first + 16));
    return within_depth(pair_of(record.scale(group), second));
  };
  const auto read = [&](const auto &field) {
    Expr anywhere = field(record_at(kernel_, column, first_k(), Reading::kBytes));
    if (!kernel_.machine.has_words) return anywhere;
    const Reading aligned = tile_.uses_mma ? Reading::kEarlyWords : Reading::kWords;
    return select(records_lie_in_words(kernel_),
                  field(record_at(kernel_, column, first_k(), aligned)), anywhere);
  };
  Packed packed{Func("b_tile"), Func("b_factors")};
  packed.words(member_, place_, step_, chunk_, block_) = read(word);
  packed.factors(member_, place_, step_, chunk_, block_) = read(factors);
  return packed;
}

Expr GroupSums::packed(const Func &func, const Expr &member, const Expr &place) const {
  return func(member, place, group_ % tile_.steps, group_ / tile_.steps, block_);
}

Expr GroupSums::word_of(GemmTensor operand, const Segment &segment, const Expr &word) const {
  const Func &words = (operand == kA ? a_ : b_).words;
  const Var &own = operand == kA ? row_ : column_;
  const Expr at = segment.first_word + word;
  if (!tile_.uses_mma) {
    const Expr place = tile_.side_of(operand).place(operand == kA ? down_ : across_, own);
    return half_of(packed(words, at / 2, place), at % 2);
  }
  const Seat seat = own_seat();
  Expr share = packed(words, seat.place_in_quad(), seat.line_to_give(tile_, operand, own));
  // Tensor cores take a whole group, so B is 0 outside the segment.
  if (operand == kB) {
    const Expr within =
        2 * seat.place_in_quad() / segment.words == segment.first_word / segment.words;
    share = select(within, share, cast<uint64_t>(0));
  }
  return joined_bytes(4, [&](int byte) {
    return bits_of(
        in_warp(operand == kA ? kRowInWarp : kColumnInWarp, WIDEN_I8, share, own, 4 * at + byte));
  });
}

QuantizedOperands GroupSums::operands() const {
  const Seat seat = tile_.uses_mma ? own_seat() : Seat{across_, down_};
  const Expr of_a = packed(a_.factors, 0, tile_.rows.place(seat.down, row_));
  const Expr of_b = packed(b_.factors, 0, tile_.columns.place(seat.across, column_));
  QuantizedOperands all;
  all.of_segment = [this, of_b](const Segment &segment) {
    const int half = segment.first_word / segment.words;
    const Expr factor = format_.has_offset_factors() ? nibble_of(half_of(of_b, 0), half)
                                                     : short_of(half_of(of_b, 1), half);
    return QuantizedOperands::OfSegment{
        [=](const Expr &word) { return word_of(kA, segment, word); },
        [=](const Expr &word) { return word_of(kB, segment, word); },
        {},
        format_.has_factors() ? factor : Expr()};
  };
  const auto float_of_b = [&](int half) {
    const int nibble_bits = format_.has_offset_factors() ? 8 : 0;
    return reinterpret<float>(half_of(of_b, half) >> nibble_bits << nibble_bits);
  };
  all.step = reinterpret<float>(half_of(of_a, 0));
  all.scale = float_of_b(0);
  if (format_.has_offset()) all.offset = float_of_b(1);
  if (format_.has_offset_factors()) {
    for (const int half : {0, 1}) {
      all.half_sums[half] = cast<float>(short_of(half_of(of_a, 1), half));
      all.offset_factors[half] = cast<float>(nibble_of(half_of(of_b, 1), half));
    }
  } else if (format_.has_offset()) {
    all.sum_of_a = reinterpret<float>(half_of(of_a, 1));
  }
  return all;
}

void GroupSums::schedule(const LoopLevel &block) {
  // One row waits for memory. The formats with a second plane of long runs would spill.
  if (!is_shared() && format_.high.run == 1) kernel_.blocks_at_once = 2;
  schedule_totals(block);
  const Func &sums = blocks_.sums;
  const RVar chunk("chunk_of_block");
  const RVar step("step_of_chunk");
  Stage update = blocks_.sums.update();
  update.split(blocks_.terms[0].x, chunk, step, tile_.steps);
  update.reorder(column_, row_, step, across_, down_, block_, chunk);
  if (!is_shared()) update.reorder(chunk, across_, down_, block_).unroll(step);
  spread_tile(update, true);
  for (Func &segment : segments_) {
    segment.compute_at(sums, step).store_in(MemoryType::Stack).unroll(column_).unroll(row_);
    segment.bound(column_, 0, tile_.columns.each).bound(row_, 0, tile_.rows.each);
    for (const Var &one : {across_, down_, group_, block_}) segment.bound_extent(one, 1);
    const RVar words = segment.rvars(0).front();
    Stage adding = segment.update().unroll(column_).unroll(row_);
    if (tile_.uses_mma || (is_shared() && !kernel_.machine.has_dp4a)) {
      adding.reorder(column_, row_, words);
    } else {
      adding.unroll(words);
    }
  }
  for (const GemmTensor operand : {kA, kB}) schedule_packing(operand, {sums, chunk});
}

void GroupSums::schedule_packing(GemmTensor operand, const LoopLevel &level) const {
  // A warp of few-rows reads one word of A at a time, which needs no packing.
  if (operand == kA && !is_shared()) return;
  const Packed &both = operand == kA ? a_ : b_;
  const int lines = tile_.side_of(operand).extent();
  for (auto [packed, members] : {std::pair{both.words, kGroupShares}, {both.factors, 1}}) {
    packed.compute_at(level).bound(member_, 0, members).bound(step_, 0, tile_.steps);
    packed.bound_extent(chunk_, 1).bound_extent(block_, 1);
    if (is_shared()) {
      packed.store_in(MemoryType::GPUShared).bound(place_, 0, lines);
      spread_chunk(packed, {}, {member_, place_, step_, block_}, members * lines * tile_.steps,
                   true);
    } else {
      packed.store_in(MemoryType::Stack).bound_extent(place_, 1).unroll(member_).unroll(step_);
    }
    if (operand == kB && kernel_.machine.has_words)
      packed.specialize(records_lie_in_words(kernel_));
  }
}

}  // namespace widen::gpu
