// One loop nest serves both variants:
//
//   for each tile of the output                        a block of threads
//     for each batch, and each run of blocks of 256 k  the totals stay in shared memory
//       for each chunk of those blocks                 A and B are staged in shared memory
//         for each step of the chunk                   each thread has a tile of sums in registers
//       add the blocks' sums to the totals, in order
//     finish and store each total
//
// kTiled spreads its threads over rows and columns, and takes one block at a time. kFewRows
// spreads them over columns and 8 blocks, since the contract lets blocks be summed side by side.
#include "generators/gemm_algorithm.h"
#include "generators/gemm_epilogue.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {
namespace {

using namespace Halide;

// A thread's tile is made of runs of this many neighbours, so that one instruction can load a run,
// and neighbouring threads use different banks.
constexpr int kRun = 4;

// The rows or the columns of a block's tile.
struct Side {
  int threads, each;
  // For zero points, each thread has one more row or column, of ones, to sum the other operand.
  bool ones = false;

  int extent() const { return threads * each; }
  int sums() const { return each + (ones ? 1 : 0); }
  int run() const { return std::min(kRun, each); }
  Expr place(const Expr &thread, const Expr &own) const {
    return (own / run() * threads + thread) * run() + own % run();
  }
  Expr thread_of(const Expr &place) const { return place / run() % threads; }
  Expr own_of(const Expr &place) const { return place / (run() * threads) * run() + place % run(); }
};

// Halide::Parameters stand for tensors in the epilogue. This puts loads in their place.
class BindTensors : public Internal::IRGraphMutator {
 public:
  std::map<std::string, Expr> elements;
  Expr extent;  // of anything; it only hides a zero

 private:
  using IRGraphMutator::visit;
  Expr visit(const Internal::Call *call) override {
    return call->param.defined() ? elements.at(call->name) : IRGraphMutator::visit(call);
  }
  Expr visit(const Internal::Variable *variable) override {
    return variable->param.defined() && variable->param.is_buffer() ? extent : variable;
  }
};

class GemmSchedule {
 public:
  GemmSchedule(Kernel &kernel, GemmVariant variant) : kernel_(kernel), spec_(kernel.spec) {
    const bool wide = info(spec_.acc).bytes() == 8;
    if (variant == kTiled) {
      columns_ = {16, kernel.machine.tile_columns / (wide ? 2 : 1)};
      rows_ = {16, kernel.machine.tile_rows};
    }
    blocks_ = kThreads / columns_.threads / rows_.threads;
    if (spec_.acc == WIDEN_I32 && info(spec_.a).bytes() + info(spec_.b).bytes() == 2) group_ = 4;
    if (group_ > 1 || (wide && variant == kFewRows)) steps_ = 8;
    columns_.ones = group_ > 1 && spec_.b_zero != 0;
    rows_.ones = group_ > 1 && spec_.a_zero != 0;
  }

  std::pair<int, int> apply() {
    Products products;
    products.at = {column_, row_, across_, down_};
    // dp4a adds products of unsigned bytes only to an unsigned sum.
    const bool unsigned_sum = group_ > 1 && spec_.a == WIDEN_U8 && spec_.b == WIDEN_U8;
    products.accumulator = unsigned_sum ? UInt(32) : storage_type(spec_.acc);
    const Func a = stage(kA);
    const Func b = stage(kB);
    products.a = [&](const Term &term) { return operand(a, rows_, down_, row_, term); };
    products.b = [&](const Term &term) { return operand(b, columns_, across_, column_, term); };
    products.depth = depth_;
    products.batches = spec_.batch_reduce != 0 ? WIDEN_FIELD(kernel_, Int(32), batches) : 1;
    products.zero = opaque_zero();
    products.block_length = kFloatBlock;
    products.group = group_;
    // Sums of bytes as they are stored may wrap.
    if (group_ > 1)
      products.correction = [](const Expr &, const Expr &) { return cast<uint32_t>(0); };
    const BlockSums sums = multiply_accumulate(products);
    const Total total = add_blocks(products, sums);

    const int outputs = columns_.extent() * rows_.extent();
    const Expr output = kernel_.item * kThreads + kernel_.thread;
    const Expr column = output % columns_.extent();
    const Expr row = output / columns_.extent() % rows_.extent();
    kernel_.define_work(finish(total, column, row, output < outputs, products.batches),
                        (outputs + kThreads - 1) / kThreads);
    const LoopLevel chunks = schedule_sums(sums, total);
    schedule_staging(a, kA, chunks);
    schedule_staging(b, kB, chunks);
    return {columns_.extent(), rows_.extent()};
  }

 private:
  Expr opaque_zero() const { return reinterpret<uint32_t>(depth_) >> 31; }
  int steps_in_block() const { return kFloatBlock / group_; }
  const Side &side_of(GemmTensor operand) const { return operand == kA ? rows_ : columns_; }

  // The row of A, or the column of B, at a place in this block's tile.
  Expr line(GemmTensor operand, const Expr &place) {
    return kernel_.block(operand == kA ? 1 : 0) * side_of(operand).extent() + kernel_.index(place);
  }
  Expr exists(GemmTensor operand, const Expr &line) {
    return line < kernel_.extent(operand == kA ? 1 : 0);
  }

  Expr vector_element(GemmTensor vector, widen_type type, GemmTensor along, const Expr &line) {
    return kernel_.load_optional(vector, storage_type(type), kernel_.offset(vector, 0, line),
                                 exists(along, line));
  }

  Expr zero_point(GemmTensor operand, const Expr &line) {
    if ((operand == kA ? spec_.a_zero : spec_.b_zero) == 0) return 0;
    return cast<int32_t>(operand == kA ? vector_element(kAZero, spec_.a, kA, line)
                                       : vector_element(kBZero, spec_.b, kB, line));
  }

  Expr reduced_offset(GemmTensor operand) {
    Expr offset = kernel_.index(0);
    Expr rest = cast<uint32_t>(batch_);
    for (int axis = 0; spec_.batch_reduce != 0 && axis < kMaxBatchRank; ++axis) {
      const size_t at =
          offsetof(Arguments, reduced_axes) + axis * sizeof(Arguments::reduced_axes[0]);
      const Expr extent = kernel_.field(UInt(32), at);
      const size_t stride = at + (operand == kA ? 1 : 2) * sizeof(int64_t);
      offset += kernel_.index(rest % extent) * kernel_.field(kernel_.index_type(), stride);
      rest /= extent;
    }
    return offset;
  }

  // Bytes are staged as they are; all else in the accumulator's type.
  Func stage(GemmTensor operand) {
    const widen_type type = operand == kA ? spec_.a : spec_.b;
    const Expr k = cast<uint32_t>(block_) * kFloatBlock +
                   cast<uint32_t>((chunk_ * steps_ + step_) * group_ + member_);
    const Expr at = line(operand, place_);
    const Expr panel_stride = WIDEN_FIELD(kernel_, kernel_.index_type(), panel_stride);
    const Expr offset = operand == kA ? kernel_.offset(kA, k, at)
                                      : kernel_.offset(kB, at % kPanelColumns, k) +
                                            at / kPanelColumns * panel_stride;
    const Expr inside = k < cast<uint32_t>(depth_);
    Expr value = Kernel::load(operand, storage_type(type), offset + reduced_offset(operand),
                              inside && exists(operand, at));
    if (group_ == 1) {
      const Expr zero = zero_point(operand, at);
      const Type sum = storage_type(spec_.acc);
      value = Internal::is_const_zero(zero)
                  ? kernel_.conversions().widen(type, value, sum)
                  : cast(sum, select(inside, cast<int32_t>(value) - zero, 0));
    }
    Func tile(operand == kA ? "a_tile" : "b_tile");
    tile(member_, place_, step_, chunk_, block_, batch_) = value;
    return tile;
  }

  Expr operand(const Func &tile, const Side &side, const Var &thread, const Var &own,
               const Term &term) {
    // The tile has zeros past the depth, so the algorithm's promise is not needed.
    const Expr step =
        Internal::simplify(term.step.as<Internal::Call>()->args[0] - block_ * steps_in_block());
    const Expr value = tile(term.member, side.place(thread, min(own, side.each - 1)), step % steps_,
                            step / steps_, block_, term.batch);
    // A one that Halide could see would leave no product for dp4a.
    return side.ones ? select(own == side.each, cast(value.type(), opaque_zero() + 1), value)
                     : value;
  }

  Expr finish(const Total &total, const Expr &column, const Expr &row, const Expr &wanted,
              const Expr &batches) {
    const Expr n = line(kB, column);
    const Expr m = line(kA, row);
    const auto total_at = [&](const Expr &own_column, const Expr &own_row) -> Expr {
      return total.total(own_column, own_row, columns_.thread_of(column), rows_.thread_of(row));
    };
    Expr sum = total_at(columns_.own_of(column), rows_.own_of(row));
    if (group_ > 1) {
      const Expr a_zero = cast<uint32_t>(zero_point(kA, m));
      const Expr b_zero = cast<uint32_t>(zero_point(kB, n));
      if (rows_.ones) sum -= a_zero * total_at(columns_.own_of(column), rows_.each);
      if (columns_.ones) sum -= b_zero * total_at(columns_.each, rows_.own_of(row));
      sum += a_zero * b_zero * cast<uint32_t>(depth_) * cast<uint32_t>(batches);
      sum = reinterpret<int32_t>(sum);
    }

    const Expr inside = wanted && exists(kB, n) && exists(kA, m);
    BindTensors bind;
    bind.extent = depth_;
    const GemmInputs inputs = epilogue_inputs();
    if (spec_.c != 0) {
      bind.elements["C"] =
          kernel_.load_optional(kC, storage_type(spec_.c), kernel_.offset(kC, n, m), inside);
    }
    if (spec_.a_scale != 0) bind.elements["AScale"] = vector_element(kAScale, spec_.a_scale, kA, m);
    ColumnValues values;
    if (spec_.b_scale != 0) {
      values.scale = column_scale(inputs, vector_element(kBScale, spec_.b_scale, kB, n));
    }
    if (spec_.bias != 0)
      values.bias = column_bias(inputs, vector_element(kBias, spec_.bias, kB, n));
    return Kernel::store(kOut, kernel_.offset(kOut, n, m),
                         bind.mutate(epilogue(inputs, sum, 0, 0, values)), inside);
  }

  GemmInputs epilogue_inputs() {
    GemmInputs inputs;
    inputs.spec = spec_;
    inputs.conversions = kernel_.conversions();
    inputs.a = Halide::Parameter(storage_type(spec_.a), true, 2, "A");
    if (spec_.c != 0) inputs.c = Halide::Parameter(storage_type(spec_.c), true, 2, "C");
    if (spec_.a_scale != 0) {
      inputs.a_scale = Halide::Parameter(storage_type(spec_.a_scale), true, 1, "AScale");
    }
    const Type scalar = storage_type(epilogue_type(spec_));
    inputs.scale = WIDEN_FIELD(kernel_, scalar, scale);
    inputs.alpha = WIDEN_FIELD(kernel_, scalar, alpha);
    inputs.beta = WIDEN_FIELD(kernel_, scalar, beta);
    inputs.clamp_min = WIDEN_FIELD(kernel_, scalar, clamp_min);
    inputs.clamp_max = WIDEN_FIELD(kernel_, scalar, clamp_max);
    if (spec_.out_zero != 0) inputs.out_zero = WIDEN_FIELD(kernel_, Int(64), out_zero);
    inputs.steps = WIDEN_FIELD(kernel_, UInt(32), steps);
    return inputs;
  }

  void bound_tile(Func sums) const {
    sums.bound(column_, 0, columns_.sums()).bound(row_, 0, rows_.sums());
    sums.bound(across_, 0, columns_.threads).bound(down_, 0, rows_.threads);
  }

  void spread_tile(Stage stage, bool over_blocks) const {
    stage.unroll(column_).unroll(row_).fuse(across_, down_, kernel_.thread);
    if (over_blocks) stage.fuse(kernel_.thread, block_, kernel_.thread);
    stage.gpu_threads(kernel_.thread).never_partition_all();
  }

  // Returns the loop over chunks.
  LoopLevel schedule_sums(const BlockSums &blocks, const Total &totals) const {
    Func total = totals.total;
    const RVar run("run");
    const RVar in_run("in_run");
    total.compute_at(kernel_.block_level()).store_in(MemoryType::GPUShared);
    total.reorder_storage(across_, down_, column_, row_);
    bound_tile(total);
    spread_tile(total, false);
    total.update().split(totals.blocks.x, run, in_run, blocks_, TailStrategy::GuardWithIf);
    total.update().reorder(column_, row_, in_run, across_, down_, run, totals.blocks.y);
    spread_tile(total.update(), false);

    Func sums = blocks.sums;
    const auto place = [&](Func each, MemoryType memory) {
      each.compute_at(total, run).store_in(memory);
      each.bound_extent(block_, blocks_).bound_extent(batch_, 1);
      bound_tile(each);
      spread_tile(each, true);
    };
    if (blocks_ > 1) {
      place(sums.in().reorder_storage(across_, down_, column_, row_, block_, batch_),
            MemoryType::GPUShared);
    }
    place(sums, MemoryType::Register);
    const RDom &terms = blocks.terms[0];
    const RVar chunk("chunk_of_block");
    const RVar step("step_of_chunk");
    Stage update = sums.update();
    update.split(terms.y, chunk, step, steps_);
    update.reorder(terms.x, column_, row_, step, across_, down_, block_, chunk);
    if (group_ > 1 && kernel_.machine.has_dp4a) {
      update.atomic().vectorize(terms.x);
    } else {
      update.unroll(terms.x);
    }
    spread_tile(update, true);
    return {sums, chunk};
  }

  // Neighbouring threads load neighbouring elements, whichever way the operand lies.
  void schedule_staging(Func tile, GemmTensor operand, const LoopLevel &chunks) {
    const int extent = side_of(operand).extent();
    tile.compute_at(chunks).store_in(MemoryType::GPUShared);
    tile.bound(member_, 0, group_).bound(place_, 0, extent).bound(step_, 0, steps_);
    tile.bound_extent(chunk_, 1).bound_extent(block_, blocks_).bound_extent(batch_, 1);
    // The padding keeps threads that differ in k off each other's banks.
    tile.bound_storage(place_, extent + kRun);
    const auto spread = [&](Stage stage, const std::vector<VarOrRVar> &order) {
      const Var all("all");
      const Var turn("turn");
      stage.reorder(order)
          .fuse(order[0], order[1], all)
          .fuse(all, order[2], all)
          .fuse(all, order[3], all);
      stage.split(all, turn, kernel_.thread, kThreads, TailStrategy::RoundUp);
      stage.reorder(turn, kernel_.thread).gpu_threads(kernel_.thread).never_partition_all();
      stage.unroll(turn, std::min(kRun, extent * steps_ * group_ * blocks_ / kThreads),
                   TailStrategy::RoundUp);
    };
    const Expr along_k = kernel_.stride(operand, operand == kA ? 0 : 1) == 1;
    spread(tile.specialize(along_k), {member_, step_, place_, block_});
    spread(tile, {place_, member_, step_, block_});
  }

  Kernel &kernel_;
  const Spec &spec_;
  const Expr depth_ = WIDEN_FIELD(kernel_, Int(32), count);
  Side columns_{32, 1}, rows_{1, 4};
  int blocks_ = 1;  // summed side by side
  int group_ = 1;   // of k in one step
  int steps_ = 16;  // in a chunk
  // A thread's own column and row, and its place among the threads.
  const Var column_{"column"}, row_{"row"}, across_{"across"}, down_{"down"};
  const Var member_{"member"}, place_{"place"}, step_{"step"}, chunk_{"chunk"};
  const Var block_{"block"}, batch_{"batch"};  // the algorithm's
};

}  // namespace

std::pair<int, int> schedule_gemm(Kernel &kernel, GemmVariant variant) {
  return GemmSchedule(kernel, variant).apply();
}

}  // namespace widen::gpu
