#include "schedules/gpu/gemm/totals.h"

namespace widen::gpu {

using namespace Halide;

Expr pair_of(const Expr &low, const Expr &high) {
  return cast<uint64_t>(bits_of(low)) | cast<uint64_t>(bits_of(high)) << 32;
}

Expr TileTotals::total_beside(const Expr &column, const Expr &row, const Expr &own_column,
                              const Expr &own_row) const {
  Seat seat{tile_.columns.thread_of(column), tile_.rows.thread_of(row)};
  if (tile_.uses_mma) {
    const Expr thread = seat.thread(tile_);
    seat = {thread % tile_.columns.threads, thread / tile_.columns.threads};
  }
  return totals_.total(in_tile<Expr>({own_column, own_row, seat.across, seat.down}));
}

void TileTotals::bound_tile(Func sums) const {
  sums.bound(column_, 0, tile_.columns.sums()).bound(row_, 0, tile_.rows.sums());
  sums.bound(across_, 0, tile_.columns.threads).bound(down_, 0, tile_.rows.threads);
  for (const Var &axis : position_) sums.bound_extent(axis, 1);
}

void TileTotals::spread_tile(Stage stage, bool over_blocks) const {
  stage.unroll(column_).unroll(row_).fuse(across_, down_, thread_);
  if (over_blocks) stage.fuse(thread_, block_, thread_);
  stage.gpu_threads(thread_).never_partition_all();
}

void TileTotals::schedule_totals(const LoopLevel &block) {
  Func total = totals_.total;
  const RVar run("run");
  const RVar in_run("in_run");
  total.compute_at(block).store_in(MemoryType::GPUShared);
  total.reorder_storage(across_, down_, column_, row_);
  bound_tile(total);
  spread_tile(total, false);
  total.update().split(totals_.blocks.x, run, in_run, tile_.blocks, TailStrategy::GuardWithIf);
  total.update().reorder(column_, row_, in_run, across_, down_, run, totals_.blocks.y);
  spread_tile(total.update(), false);

  Func sums = blocks_.sums;
  const auto place = [&](Func each, MemoryType memory) {
    each.compute_at(total, run).store_in(memory);
    each.bound_extent(block_, tile_.blocks).bound_extent(batch_, 1);
    bound_tile(each);
    spread_tile(each, true);
  };
  if (tile_.blocks > 1) {
    place(sums.in().reorder_storage(across_, down_, column_, row_, block_, batch_),
          MemoryType::GPUShared);
  }
  place(sums, MemoryType::Register);
}

void TileTotals::spread_chunk(Stage stage, std::vector<VarOrRVar> own,
                              const std::vector<VarOrRVar> &order, int count, bool unrolls) const {
  const Var turn("turn");
  for (const VarOrRVar &loop : own) stage.unroll(loop);
  own.insert(own.end(), order.begin(), order.end());
  stage.reorder(own).fuse(order[0], order[1], turn);
  for (size_t at = 2; at < order.size(); ++at) stage.fuse(turn, order[at], turn);
  stage.split(turn, turn, thread_, kThreads,
              count % kThreads != 0 ? TailStrategy::GuardWithIf : TailStrategy::RoundUp);
  stage.reorder(turn, thread_).gpu_threads(thread_).never_partition_all();
  if (unrolls) stage.unroll(turn);
}

}  // namespace widen::gpu
