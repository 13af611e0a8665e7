// One tile of any reduction but cumsum: blocks to partials, partials to one, and that to the
// output.
#pragma once

#include <cstdint>

#include "runtime/ops/reduce/partials.h"
#include "runtime/ops/reduce/tiling.h"

namespace widen {

struct TreePipelines {
  Pipeline along, peaks, down, wide, merge, finish, whole;
};

// Each function takes the scratch that it needs from its own copy of `workspace`.
class TreeWalk {
 public:
  TreeWalk(const Tiling &tiling, const TreePipelines &pipelines, int64_t tile)
      : tiling_(tiling), spec_(tiling.call.spec), pipelines_(pipelines), tile_(tiling.tile(tile)) {}

  // The scratch of reduce() on `count` positions, and of finish().
  static int64_t workspace_bytes(const Tiling &tiling, int64_t count);
  // The scratch of collapse(), with `slots` themselves.
  static int64_t collapse_bytes(const Tiling &tiling, int64_t slots);

  bool sound() const { return sound_; }
  int64_t width() const { return tile_.width; }

  // `first` is the start of a node of the tree, and `count` does not go past its end.
  void reduce(int64_t first, int64_t count, Partials result, Workspace workspace);
  void collapse(Partials parts, int64_t slots, Partials result, Workspace workspace);
  void finish(Partials result, Workspace workspace);
  // All the work, where the variant is kShort, or kTransposed.
  void reduce_short(Workspace workspace);
  void reduce_transposed(Workspace workspace);

 private:
  template <typename Write>
  void write_results(Workspace &workspace, const Write &write);
  int64_t leaf_slots(int64_t count) const { return divide_up(count, tiling_.block); }
  void search(int64_t first, int64_t count, Partials result, Workspace workspace);
  void reduce_chunk(int64_t first, int64_t count, Partials parts, Workspace workspace);
  void reduce_blocks(Patch in, int64_t first, int64_t count, Partials to, Workspace workspace);
  void run_down(Patch in, int64_t first, int64_t count, int64_t lanes, Partials to,
                Workspace workspace);
  void reduce_interleaved(int64_t first, int64_t count, Partials to, Workspace workspace);

  const Tiling &tiling_;
  const Spec &spec_;
  const TreePipelines &pipelines_;
  const Tile tile_;
  const BlockShape down_ = block_shape(spec_, kDown);
  bool sound_ = true;
};

}  // namespace widen
