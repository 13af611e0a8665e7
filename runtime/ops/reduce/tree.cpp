// Every reduction but cumsum: blocks to partials, partials to one, and that to the output.
#include <algorithm>
#include <cstring>

#include "runtime/core/scratch.h"
#include "runtime/ops/reduce/drivers.h"
#include "runtime/ops/reduce/partials.h"

namespace widen {
namespace {

// The partials of a search: its best block, and those that are left over.
constexpr int64_t kSearchSlots = 1 + kPeakLines;

struct TreePipelines {
  Pipeline along, peaks, down, wide, merge, finish, whole;
};

// Walks one tile. Each function takes the scratch that it needs from its own copy of `workspace`.
class TreeWalk {
 public:
  TreeWalk(const Tiling &tiling, const TreePipelines &pipelines, int64_t tile)
      : tiling_(tiling), spec_(tiling.call.spec), pipelines_(pipelines), tile_(tiling.tile(tile)) {}

  // The scratch of reduce() on `count` positions, and of finish().
  static int64_t workspace_bytes(const Tiling &tiling, int64_t count) {
    const Spec &spec = tiling.call.spec;
    const int64_t chunk = std::min(count, tiling.chunk);
    int64_t bytes = collapse_bytes(tiling, divide_up(chunk, tiling.block));
    for (int64_t part = tiling.chunk; part < count; part *= kRadix) {
      bytes +=
          Partials::bytes(spec, tiling.widest, std::min<int64_t>(divide_up(count, part), kRadix));
    }
    if (tiling.searches) bytes += Partials::bytes(spec, 1, kSearchSlots);
    if (tiling.variant == kTransposed)
      bytes += storage_bytes(spec.in, kLastTransposedLines * count + kTransposedSide);
    if (tiling.interleaved) bytes += Partials::bytes(spec, tiling.widest, chunk / kRadix);
    if (tiling.packed || tiling.interleaved || tiling.call.line.rank > 1) {
      const int64_t copied = tiling.packed ? chunk : std::min(chunk, tiling.block);
      bytes += storage_bytes(spec.in, tiling.widest * copied);
    }
    // In values for each line: kDown's bundle of lanes and its block, and the result twice.
    const int64_t lines = tiling.widest * (tiling.interleaved ? kRadix : 1);
    const int64_t lanes = tiling.variant == kDown ? kLanesInBundle : 1;
    const int64_t value_bytes = second_type(spec) != WIDEN_NO_TYPE ? 16 : 8;
    return bytes + lines * (lanes + 5) * value_bytes + 8 * kScratchAlignment;
  }

  // The scratch of collapse(), with `slots` themselves.
  static int64_t collapse_bytes(const Tiling &tiling, int64_t slots) {
    const int64_t bytes = Partials::bytes(tiling.call.spec, tiling.widest, slots);
    return slots > 1 ? bytes + collapse_bytes(tiling, divide_up(slots, kRadix)) : bytes;
  }

  bool sound() const { return sound_; }
  int64_t width() const { return tile_.width; }

  // `first` is the start of a node of the tree, and `count` does not go past its end.
  void reduce(int64_t first, int64_t count, Partials result, Workspace workspace) {
    int64_t part = tiling_.chunk;
    while (part * kRadix < count) part *= kRadix;
    const bool leaf = count <= tiling_.chunk;
    if (leaf && tiling_.searches) return search(first, count, result, workspace);
    const int64_t slots = leaf ? leaf_slots(count) : divide_up(count, part);
    if (slots == 1) return reduce_chunk(first, count, result, workspace);
    const Partials parts(spec_, width(), slots, workspace);
    if (leaf) reduce_chunk(first, count, parts, workspace);
    for (int64_t slot = 0; !leaf && slot < slots; ++slot) {
      reduce(first + slot * part, std::min(part, count - slot * part), parts.at(slot), workspace);
    }
    collapse(parts, slots, result, workspace);
  }

  void collapse(Partials parts, int64_t slots, Partials result, Workspace workspace) {
    while (slots > kRadix) {
      const Partials fewer(spec_, width(), divide_up(slots, kRadix), workspace);
      sound_ &= merge_partials(pipelines_.merge, parts, slots, fewer, workspace);
      parts = fewer;
      slots = divide_up(slots, kRadix);
    }
    sound_ &= merge_partials(pipelines_.merge, parts, slots, result, workspace);
  }

  void finish(Partials result, Workspace workspace) {
    write_results(workspace, [&](char *out) {
      PipelineCall call(workspace);
      result.add_to(call, width(), 1);
      call.scalar(tiling_.length);
      call.buffer(out, {{width(), 1}});
      sound_ &= call.run(pipelines_.finish);
    });
  }

  // All the work, where the variant is kShort, or kTransposed.
  void reduce_short(Workspace workspace) {
    const int64_t count = tiling_.length;
    const int in_bytes = info(spec_.in).bytes();
    const Patch in = tiling_.packed ? pack_input(tiling_, tile_, 0, count,
                                                 workspace.take(width() * count * in_bytes))
                                    : input_patch(tiling_, tile_, 0);
    write_results(workspace, [&](char *out) {
      cover_with_vectors(width(), tiling_.vector, [&](int64_t line, int64_t lines) {
        PipelineCall call(workspace);
        call.buffer(in.data + line * in_bytes, {{lines, 1}, {count, in.step}});
        call.buffer(out + storage_bytes(spec_.out, line), {{lines, 1}});
        sound_ &= call.run(pipelines_.whole);
      });
    });
  }

  void reduce_transposed(Workspace workspace) {
    const int64_t count = tiling_.length;
    const int64_t last = width() - kLastTransposedLines;
    const int64_t copied_bytes = storage_bytes(spec_.in, kLastTransposedLines * count);
    const int64_t spare_bytes = storage_bytes(spec_.in, kTransposedSide);
    char *copy = workspace.take(copied_bytes + spare_bytes);
    write_results(workspace, [&](char *out) {
      const auto run = [&](const char *in, int64_t first, int64_t lines) {
        PipelineCall call(workspace);
        call.buffer(in, {{lines, count}, {count, 1}});
        call.buffer(out + storage_bytes(spec_.out, first), {{lines, 1}});
        sound_ &= call.run(pipelines_.whole);
      };
      if (last > 0) run(tile_.in, 0, round_up(last, kRadix));
      memcpy(copy, tile_.in + storage_bytes(spec_.in, last * count), copied_bytes);
      memset(copy + copied_bytes, 0, spare_bytes);
      run(copy, last, kLastTransposedLines);
    });
  }

 private:
  // Gives `write` dense room for the tile's results.
  template <typename Write>
  void write_results(Workspace &workspace, const Write &write) {
    if (tiling_.out_stride() == 1 || width() == 1) return write(tile_.out);
    char *dense = workspace.take(storage_bytes(spec_.out, width()));
    write(dense);
    copy_patch({dense, 1, 0}, {tile_.out, tiling_.out_stride(), 0}, width(), 1, spec_.out);
  }

  int64_t leaf_slots(int64_t count) const { return divide_up(count, tiling_.block); }

  // A selection needs only the first block that holds the greatest key. To find that, equal parts
  // of the chunk are read side by side. The few blocks that they leave over are taken as usual.
  void search(int64_t first, int64_t count, Partials result, Workspace workspace) {
    const int64_t block = tiling_.block;
    const int64_t blocks = count / (kPeakLines * block);
    const int64_t rest = count - kPeakLines * blocks * block;
    const Partials parts(spec_, 1, kSearchSlots, workspace);
    int64_t slots = 0;
    if (blocks > 0) {
      const Partials peaks(spec_, 1, kPeakLines * blocks, workspace);
      PipelineCall call(workspace);
      call.buffer(input_patch(tiling_, tile_, first).data,
                  {{kPeakLines, blocks * block}, {blocks * block, 1}});
      call.scalar(first);
      call.buffer(peaks.values(), {{kPeakLines, blocks}, {blocks, 1}});
      sound_ &= call.run(pipelines_.peaks);
      const int64_t best = peaks.first_greatest(kPeakLines * blocks);
      reduce_chunk(first + best * block, block, parts.at(slots++), workspace);
    }
    reduce_chunk(first + count - rest, rest, parts.at(slots), workspace);
    collapse(parts, slots + leaf_slots(rest), result, workspace);
  }

  // Writes a partial for each block. Those that lie within a run are read where they are.
  void reduce_chunk(int64_t first, int64_t count, Partials parts, Workspace workspace) {
    const int64_t block = tiling_.block;
    for (int64_t done = 0, part = 0; done < count; done += part) {
      const int64_t position = first + done;
      const int64_t left = count - done;
      const int64_t in_run = tiling_.run() - position % tiling_.run();
      part = left <= in_run && !tiling_.interleaved ? left : std::min(left, in_run) / block * block;
      const Partials to = parts.at(done / block);
      if (tiling_.packed || part == 0) {
        part = tiling_.packed ? left : std::min(left, block);
        Workspace rest = workspace;
        char *room = rest.take(storage_bytes(spec_.in, width() * part));
        const Patch packed = pack_input(tiling_, tile_, position, part, room);
        reduce_blocks(packed, position, part, to, rest);
      } else if (tiling_.interleaved) {
        reduce_interleaved(position, part, to, workspace);
      } else {
        reduce_blocks(input_patch(tiling_, tile_, position), position, part, to, workspace);
      }
    }
  }

  void reduce_blocks(Patch in, int64_t first, int64_t count, Partials to, Workspace workspace) {
    if (tiling_.variant == kDown) {
      // Where order allows, each lane is as deep as can be, even in a short block.
      const int64_t lanes = order_matters(spec_)
                                ? std::min<int64_t>(count, kRadix)
                                : divide_up(std::min(count, tiling_.block), down_.depth);
      return run_down(in, first, count, lanes, to, workspace);
    }
    PipelineCall call(workspace);
    call.buffer(in.data, {{width(), in.line_stride}, {count, 1}});
    call.scalar(first);
    to.add_to(call, width(), divide_up(count, tiling_.block));
    sound_ &= call.run(pipelines_.along);
  }

  void run_down(Patch in, int64_t first, int64_t count, int64_t lanes, Partials to,
                Workspace workspace) {
    const auto run = [&](Pipeline pipeline, int64_t line, int64_t lines) {
      PipelineCall call(workspace);
      call.buffer(in.data + storage_bytes(spec_.in, line), {{lines, 1}, {count, in.step}});
      call.scalar(first);
      call.scalar(static_cast<int32_t>(lanes));
      to.at(0, line).add_to(call, lines, divide_up(count, lanes * down_.depth));
      sound_ &= call.run(pipeline);
    };
    const int64_t wide = to.width() / tiling_.wide_vector * tiling_.wide_vector;
    if (wide > 0) run(pipelines_.wide, 0, wide);
    cover_with_vectors(to.width() - wide, tiling_.vector, [&](int64_t line, int64_t lines) {
      run(pipelines_.down, wide + line, lines);
    });
  }

  // Each 16 positions of all the lines are neighbours in memory, so they pass for one position of
  // 16 times as many lines. Merging those again gives a block's partial.
  void reduce_interleaved(int64_t first, int64_t count, Partials to, Workspace workspace) {
    const int64_t per_lane = tiling_.block / kRadix;
    const int64_t slots = count / per_lane;
    const Partials lanes(spec_, width(), slots, workspace);
    const Patch in{input_patch(tiling_, tile_, first).data, 1, width() * kRadix};
    run_down(in, 0, count / kRadix, per_lane / down_.depth, lanes.with_width(in.step), workspace);
    for (int64_t slot = 0; finds_index(spec_.op) && slot < slots; ++slot) {
      int64_t *positions = lanes.at(slot).positions();
      for (int64_t line = 0; line < width(); ++line) {
        positions[line] = first + positions[line] * kRadix + slot % kRadix;
      }
    }
    sound_ &= merge_partials(pipelines_.merge, lanes, slots, to, workspace);
  }

  const Tiling &tiling_;
  const Spec &spec_;
  const TreePipelines &pipelines_;
  const Tile tile_;
  const BlockShape down_ = block_shape(spec_, kDown);
  bool sound_ = true;
};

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
