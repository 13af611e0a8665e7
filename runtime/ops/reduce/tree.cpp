// Deals the tiles of every reduction but cumsum to threads.
#include <algorithm>

#include "runtime/core/scratch.h"
#include "runtime/ops/reduce/drivers.h"
#include "runtime/ops/reduce/tree_walk.h"

namespace widen {
namespace {

// Threads share each line, in spans, and then merge the spans' partials.
widen_status run_in_spans(const Tiling &tiling, const TreePipelines &pipelines, int64_t span,
                          int32_t threads, const Execution &execution, widen_error *error) {
  const Spec &spec = tiling.call.spec;
  const int64_t spans = divide_up(tiling.length, span);
  const int64_t shared_bytes = Partials::bytes(spec, tiling.widest, tiling.tiles() * spans);
  Scratch scratch(execution.context());
  WIDEN_TRY(scratch.reserve(shared_bytes, error));
  Workspace room{scratch.data(), shared_bytes};
  const Partials shared(spec, tiling.widest, tiling.tiles() * spans, room);

  const auto reduce_span = [&](int64_t task, Workspace workspace) {
    const int64_t tile = task / spans;
    const int64_t first = task % spans * span;
    TreeWalk walk(tiling, pipelines, tile);
    const Partials result = shared.at(tile * spans).with_width(walk.width()).at(task % spans);
    walk.reduce(first, std::min(span, tiling.length - first), result, workspace);
    return walk.sound();
  };
  WIDEN_TRY(execution.run(tiling.tiles() * spans, threads, TreeWalk::workspace_bytes(tiling, span),
                          reduce_span, error));
  const auto merge_spans = [&](int64_t tile, Workspace workspace) {
    TreeWalk walk(tiling, pipelines, tile);
    const Partials result(spec, walk.width(), 1, workspace);
    walk.collapse(shared.at(tile * spans).with_width(walk.width()), spans, result, workspace);
    walk.finish(result, workspace);
    return walk.sound();
  };
  const int64_t bytes = TreeWalk::collapse_bytes(tiling, divide_up(spans, kRadix)) +
                        TreeWalk::workspace_bytes(tiling, 1);
  return execution.run(tiling.tiles(), threads, bytes, merge_spans, error);
}

}  // namespace

widen_status run_tree(const Tiling &tiling, const Selection &selection, const Execution &execution,
                      widen_error *error) {
  const int32_t threads = tiling.threads;
  const int64_t span = span_for(tiling, tiling.tasks());

  TreePipelines pipelines{};
  if (tiling.variant == kShort || tiling.variant == kTransposed) {
    WIDEN_TRY(selection.pipeline(tiling.variant, pipelines.whole, error));
    const auto reduce_tile = [&](int64_t tile, Workspace workspace) {
      TreeWalk walk(tiling, pipelines, tile);
      tiling.variant == kShort ? walk.reduce_short(workspace) : walk.reduce_transposed(workspace);
      return walk.sound();
    };
    return execution.run(tiling.tiles(), threads, TreeWalk::workspace_bytes(tiling, tiling.length),
                         reduce_tile, error);
  }
  if (tiling.variant == kAlong) WIDEN_TRY(selection.pipeline(kAlong, pipelines.along, error));
  if (tiling.searches) WIDEN_TRY(selection.pipeline(kPeaks, pipelines.peaks, error));
  if (tiling.variant == kDown || tiling.interleaved) {
    WIDEN_TRY(selection.pipeline(kDown, pipelines.down, error));
    const int wide = selection.code->has(kWide) ? kWide : kDown;
    WIDEN_TRY(selection.pipeline(wide, pipelines.wide, error));
  }
  if (tiling.length > tiling.block || tiling.interleaved) {
    WIDEN_TRY(selection.pipeline(kMerge, pipelines.merge, error));
  }
  WIDEN_TRY(selection.pipeline(kFinish, pipelines.finish, error));
  if (span < tiling.length) return run_in_spans(tiling, pipelines, span, threads, execution, error);

  const auto reduce_tile = [&](int64_t tile, Workspace workspace) {
    TreeWalk walk(tiling, pipelines, tile);
    const Partials result(tiling.call.spec, walk.width(), 1, workspace);
    walk.reduce(0, tiling.length, result, workspace);
    walk.finish(result, workspace);
    return walk.sound();
  };
  return execution.run(tiling.tiles(), threads, TreeWalk::workspace_bytes(tiling, tiling.length),
                       reduce_tile, error);
}

}  // namespace widen
