// cumsum. A pipeline sums within a chunk, and adds the carries: for each higher level of the tree,
// the total of the earlier siblings of the node that holds the chunk.
#include <algorithm>
#include <cstring>

#include "runtime/core/scratch.h"
#include "runtime/ops/reduce/drivers.h"
#include "runtime/ops/reduce/partials.h"

namespace widen {
namespace {

struct Pipelines {
  Pipeline scan, merge;
};

// How many carries a line of `count` positions needs.
int levels_for(const Tiling &tiling, int64_t count) {
  int levels = 0;
  for (int64_t node = tiling.chunk; node < count; node *= kRadix) ++levels;
  return levels;
}

// Two slots for each level, and for one above them: its carry, and the total that joins it next.
int64_t carry_slots(const Tiling &tiling) {
  return 2 * (levels_for(tiling, tiling.length) + 1);
}

bool copies_out(const Tiling &tiling) {
  const bool along = tiling.variant == kAlong;
  const int64_t inner = along ? tiling.call.out_step : tiling.out_stride();
  return inner != 1 || !fits_stride(along ? tiling.out_stride() : tiling.call.out_step);
}

int64_t workspace_bytes(const Tiling &tiling) {
  const Spec &spec = tiling.call.spec;
  const int64_t elements = tiling.widest * std::min(tiling.chunk, tiling.length);
  // The pipeline's own running sums take less than twice its elements.
  const int64_t each = info(spec.in).bytes() + info(spec.out).bytes() + 2 * info(spec.acc).bytes();
  return Partials::bytes(spec, tiling.widest, carry_slots(tiling) + 4 * kRadix) + elements * each +
         16 * kScratchAlignment;
}

// Walks one tile from its start.
class ScanWalk {
 public:
  ScanWalk(const Tiling &tiling, const Pipelines &pipelines, int64_t tile, Workspace workspace)
      : tiling_(tiling),
        spec_(tiling.call.spec),
        pipelines_(pipelines),
        tile_(tiling.tile(tile)),
        workspace_(workspace),
        slots_(spec_, tile_.width, carry_slots(tiling), workspace_) {
    memset(slots_.values(), 0, carry_slots(tiling) * slot_bytes());
  }

  bool sound() const { return sound_; }

  // Writes the results from `first`, which is where the walk stands, up to `end`.
  void write(int64_t first, int64_t end) {
    const int levels = levels_for(tiling_, tiling_.length);
    for (; first < end; first += tiling_.chunk) {
      scan_chunk(first, levels, true);
      if (first + tiling_.chunk < end) carry_up(0, first / tiling_.chunk, levels);
    }
  }

  // Stores the total of a whole span, as if the line began with it. Writes no result.
  void measure(int64_t first, int64_t span, char *total) {
    const int level = levels_for(tiling_, span);
    for (int64_t done = 0; done < span; done += tiling_.chunk) {
      scan_chunk(first + done, 0, false);
      carry_up(0, done / tiling_.chunk, level);
    }
    memcpy(total, incoming(level).values(), slot_bytes());
  }

  // Moves past the index-th span, given its total.
  void skip(int64_t index, int64_t span, const char *total) {
    const int level = levels_for(tiling_, span);
    memcpy(incoming(level).values(), total, slot_bytes());
    carry_up(level, index, levels_for(tiling_, tiling_.length));
  }

 private:
  int64_t slot_bytes() const { return storage_bytes(spec_.acc, tile_.width); }
  Partials carry(int level) const { return slots_.at(2 * level); }
  Partials incoming(int level) const { return slots_.at(2 * level + 1); }

  // Adds the total of the index-th node of `level` to its carry. A 16th sibling ends its parent.
  void carry_up(int level, int64_t index, int levels) {
    for (; level < levels; ++level, index /= kRadix) {
      sound_ &= merge_partials(pipelines_.merge, carry(level), 2, incoming(level + 1), workspace_);
      if (index % kRadix != kRadix - 1) {
        memcpy(carry(level).values(), incoming(level + 1).values(), slot_bytes());
        return;
      }
      memset(carry(level).values(), 0, slot_bytes());
    }
  }

  // Leaves the chunk's own total in incoming(0).
  void scan_chunk(int64_t first, int levels, bool writes) {
    const int64_t count = std::min(tiling_.chunk, tiling_.length - first);
    const int64_t width = tile_.width;
    const int in_bytes = info(spec_.in).bytes();
    const int out_bytes = info(spec_.out).bytes();
    Workspace rest = workspace_;
    const Patch in = tiling_.packed ? pack_input(tiling_, tile_, first, count,
                                                 rest.take(width * count * in_bytes))
                                    : input_patch(tiling_, tile_, first);
    const int64_t out_step = tiling_.call.out_step;
    const Patch results{tile_.out + first * out_step * out_bytes, tiling_.out_stride(), out_step};
    const bool copies = writes && copies_out(tiling_);
    const Patch out =
        copies ? dense_patch(tiling_.variant, rest.take(width * count * out_bytes), width, count)
               : results;
    const int64_t vector = tiling_.variant == kDown ? tiling_.vector : 1;
    cover_with_vectors(width, vector, [&](int64_t line, int64_t lines) {
      PipelineCall call(rest);
      call.buffer(in.data + line * in_bytes, {{lines, in.line_stride}, {count, in.step}});
      call.buffer(slots_.at(0, line).values(), {{lines, 1}, {levels, 2 * width}});
      call.buffer(out.data + line * out_bytes,
                  {{lines, out.line_stride}, {writes ? count : 0, out.step}});
      call.buffer(incoming(0).at(0, line).values(), {{lines, 1}});
      sound_ &= call.run(pipelines_.scan);
    });
    if (copies) copy_patch(out, results, width, count, spec_.out);
  }

  const Tiling &tiling_;
  const Spec &spec_;
  const Pipelines &pipelines_;
  const Tile tile_;
  Workspace workspace_;
  const Partials slots_;
  bool sound_ = true;
};

// Threads share each line. First they measure its spans; then each writes one stretch of them.
widen_status run_in_spans(const Tiling &tiling, const Pipelines &pipelines, int64_t span,
                          int32_t threads, const Execution &execution, widen_error *error) {
  const int64_t spans = divide_up(tiling.length, span);
  const int64_t per_stretch = divide_up(spans, threads / tiling.tiles());
  const int64_t stretches = divide_up(spans, per_stretch);
  const int64_t measured = (stretches - 1) * per_stretch;
  const int64_t total_bytes = storage_bytes(tiling.call.spec.acc, tiling.widest);
  Scratch totals(execution.context());
  WIDEN_TRY(totals.reserve(tiling.tiles() * measured * total_bytes, error));

  const auto measure = [&](int64_t task, Workspace workspace) {
    ScanWalk walk(tiling, pipelines, task / measured, workspace);
    walk.measure(task % measured * span, span, totals.data() + task * total_bytes);
    return walk.sound();
  };
  const int64_t bytes = workspace_bytes(tiling);
  WIDEN_TRY(execution.run(tiling.tiles() * measured, threads, bytes, measure, error));
  const auto write = [&](int64_t task, Workspace workspace) {
    const int64_t tile = task / stretches;
    const int64_t skipped = task % stretches * per_stretch;
    ScanWalk walk(tiling, pipelines, tile, workspace);
    for (int64_t index = 0; index < skipped; ++index) {
      walk.skip(index, span, totals.data() + (tile * measured + index) * total_bytes);
    }
    walk.write(skipped * span, std::min(tiling.length, (skipped + per_stretch) * span));
    return walk.sound();
  };
  return execution.run(tiling.tiles() * stretches, threads, bytes, write, error);
}

}  // namespace

widen_status run_scan(const Tiling &tiling, const Selection &selection, const Execution &execution,
                      widen_error *error) {
  Pipelines pipelines{};
  WIDEN_TRY(selection.pipeline(tiling.variant, pipelines.scan, error));
  if (tiling.length > tiling.chunk) WIDEN_TRY(selection.pipeline(kMerge, pipelines.merge, error));

  // Sharing a line costs a second reading of it, so it is only for threads that would be idle.
  const int32_t threads = tiling.threads;
  constexpr int64_t kSpansPerThread = 4;
  const int64_t span = span_for(tiling, threads * kSpansPerThread);
  if (threads >= 2 * tiling.tiles() && span < tiling.length) {
    return run_in_spans(tiling, pipelines, span, threads, execution, error);
  }
  const auto write = [&](int64_t tile, Workspace workspace) {
    ScanWalk walk(tiling, pipelines, tile, workspace);
    walk.write(0, tiling.length);
    return walk.sound();
  };
  return execution.run(tiling.tiles(), threads, workspace_bytes(tiling), write, error);
}

}  // namespace widen
