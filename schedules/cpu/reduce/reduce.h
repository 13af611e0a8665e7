// The loop nests of reductions on a CPU. Of a machine they use the vector width and the number of
// registers.
#pragma once

#include <string>
#include <vector>

#include "Halide.h"
#include "generators/algorithms/reduce/algorithm.h"
#include "runtime/tables/kernel.h"
#include "schedules/cpu/machine.h"

namespace widen {

// Geometry::lanes is the lines that kDown takes at once, and panel_columns those of kWide.
TargetCode plan_reduce(const Spec &spec, const Machine &machine);

void schedule_blocks_along(BlockStages &stages, const Operation &operation, int lines);
void schedule_blocks_down(BlockStages &stages, const Operation &operation, int lines);
// How kDown reads the rows of the buffer named `input`. Call after every other lowering pass is
// added.
void schedule_row_loads(Halide::Pipeline pipeline, const std::string &input,
                        const Operation &operation, const Machine &machine);
// The same for kAlong.
void schedule_line_loads(Halide::Pipeline pipeline, const std::string &input,
                         const Operation &operation, const Machine &machine);
// And for kTransposed.
void schedule_transposed_loads(const Halide::Pipeline &pipeline, const std::string &input);
// `results` are finished from the partials.
void schedule_short(BlockStages &stages, Halide::Func results, int lines);
// The same elements, transposed in registers, one vector of `results` at a time.
Sequence transpose_lines(const Sequence &elements, const Halide::Func &results,
                         const Machine &machine);
// `output` is a copy of `merged`.
void schedule_merge(Halide::Func merged, const Halide::Func &output, const Machine &machine);
void schedule_finish(const Halide::Func &results, const Machine &machine);

// The running sums are computed at `level`.
void schedule_scan_along(ScanStages &stages, const Halide::LoopLevel &level);
void schedule_scan_down(ScanStages &stages, int lines);

// For the stand-alone pipeline: each thread takes whole lines, through all of `stages`.
void schedule_lines_in_parallel(Halide::Func out, const std::vector<Halide::Func> &stages);

}  // namespace widen
