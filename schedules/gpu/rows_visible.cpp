// Each thread counts a chunk of the row. If the row has holes, it then lists its chunk's positions,
// from the number that the chunks before it reach.
#include "schedules/gpu/rows_visible.h"

namespace widen::gpu {

using namespace Halide;

void define_visible(Kernel &kernel, int tensor, const Expr &length,
                    const std::function<Expr(const Expr &)> &is_hidden) {
  const Var thread = kernel.thread;
  const Expr chunk = max((length + kThreads - 1) / kThreads, kRadix);
  const auto shows = [&](const Expr &position) {
    return position >= 0 && position < length && !is_hidden(position);
  };
  const auto slot = [&](const Expr &at) { return kernel.offset(tensor, at, kernel.block(1)); };

  // The positions that count, the runs that they make, and the last start of one.
  Func chunks("chunks");
  Func counted("counted");
  const RDom step(0, chunk, "step");
  const Expr position = thread * chunk + step;
  const Expr starts = shows(position) && !shows(position - 1);
  counted(thread) = {0, 0, 0};
  counted(thread) = {counted(thread)[0] + select(shows(position), 1, 0),
                     counted(thread)[1] + select(starts, 1, 0),
                     select(starts, position, counted(thread)[2])};
  chunks(thread) = counted(thread);

  // The same of the row, and the positions that count before this thread's chunk.
  Func row("row");
  const RDom other(0, (length + chunk - 1) / chunk, "other");
  const FuncRef each = chunks(clamp(other, 0, kThreads - 1));
  row(thread) = {0, 0, 0, 0};
  row(thread) = {row(thread)[0] + each[0], row(thread)[1] + each[1], max(row(thread)[2], each[2]),
                 row(thread)[3] + select(other < thread, each[0], 0)};
  const Expr has_holes = row(thread)[1] > 1;

  Func listed(Kernel::kStoring);
  RDom again(0, chunk, "again");
  again.where(has_holes);
  const Expr own = thread * chunk + again;
  listed(thread) = row(thread)[3];
  listed(thread) += select(shows(own), 1, 0) +
                    Kernel::store(tensor, slot(kVisibleHead + listed(thread)), own, shows(own));

  // The last thread has passed every position, if it lists them.
  const Expr is_last = thread == kThreads - 1;
  kernel.define_work(
      Kernel::store(tensor, slot(0), select(has_holes, listed(thread), row(thread)[0]), is_last) +
      Kernel::store(tensor, slot(1), select(has_holes, -1, row(thread)[2]), is_last));
  chunks.compute_at(kernel.block_level()).store_in(MemoryType::GPUShared);
  chunks.bound(thread, 0, kThreads).gpu_threads(thread);
  counted.compute_at(chunks, thread).update().never_partition_all();
  for (Func own_values : {row, listed})
    own_values.compute_at(kernel.thread_level()).update().never_partition_all();
}

VisibleRow::VisibleRow(Kernel &kernel, int tensor, const Expr &row, const Expr &count_if_absent) {
  const auto load = [=, &kernel](const Expr &at, const Expr &wanted) {
    const Expr offset = kernel.offset(tensor, at, row);
    return count_if_absent.defined() ? kernel.load_optional(tensor, Int(32), offset, wanted)
                                     : Kernel::load(tensor, Int(32), offset, wanted);
  };
  count = load(0, Internal::const_true());
  if (count_if_absent.defined()) count = select(kernel.has_tensor(tensor), count, count_if_absent);
  const Expr first = load(1, Internal::const_true());
  is_prefix = first == 0;
  position = [=, count = count](const Expr &number) {
    return select(first < 0, load(kVisibleHead + number, first < 0 && number < count),
                  first + number);
  };
}

}  // namespace widen::gpu
