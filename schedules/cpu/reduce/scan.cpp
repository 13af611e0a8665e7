#include "schedules/cpu/reduce/reduce.h"

namespace widen {

using Halide::Func;
using Halide::TailStrategy;
using Halide::Var;

// for each level, for each line: widen, in vectors; then sum each 16, in scalar chains that overlap
// for each line, for each 16 positions: add a broadcast from each level, narrow, store
void schedule_scan_along(ScanStages &stages, const Halide::LoopLevel &level) {
  const auto [line, position, lane] = ReduceVars();
  const Var vectors("vectors");
  for (size_t index = 0; index < stages.running.size(); ++index) {
    Func running = stages.running[index];
    const Halide::RDom &run = stages.runs[index];
    running.compute_at(level).reorder_storage(position, line).reorder(position, line);
    running.update().reorder(run.x, run.y, line);
    if (index > 0) continue;
    running.vectorize(position, kRadix, TailStrategy::GuardWithIf);
    running.update().unroll(run.x);
  }
  stages.results.reorder(position, line)
      .split(position, vectors, position, kRadix, TailStrategy::GuardWithIf)
      .vectorize(position);
  stages.sums.compute_at(stages.results, vectors)
      .reorder_storage(position, line)
      .vectorize(position, kRadix, TailStrategy::GuardWithIf);
  if (!stages.sums.has_update_definition()) return;
  stages.sums.update()
      .split(position, vectors, position, kRadix, TailStrategy::GuardWithIf)
      .reorder(position, stages.each_carry, vectors)
      .vectorize(position);
}

// for each of 16 rows: widen; then for each: add the row above; then for each: add the carries,
// narrow, store. All in vectors of lines, through L2.
void schedule_scan_down(ScanStages &stages, int lines) {
  const Var line = ReduceVars().line;
  const Var vectors("vectors");
  const auto in_vectors = [&](Halide::Stage stage) {
    return stage.split(line, vectors, line, lines, TailStrategy::RoundUp).vectorize(line);
  };
  Func running = stages.running.front();
  in_vectors(running.compute_root());
  in_vectors(running.update()).reorder(line, vectors, stages.runs.front().x);
  in_vectors(stages.results);
  in_vectors(stages.total);
  stages.sums.compute_at(stages.results, vectors).vectorize(line);
  stages.sums.update().reorder(line, stages.each_carry).vectorize(line);
}

}  // namespace widen
