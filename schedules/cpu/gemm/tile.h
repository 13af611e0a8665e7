// The register tile of a GEMM, and the types that it multiplies.
#pragma once

#include <vector>

#include "Halide.h"
#include "runtime/tables/gemm_variants.h"
#include "schedules/cpu/machine.h"

namespace widen {

// Everything that a CPU schedule of a GEMM is free to choose.
struct GemmTile {
  int lanes;        // accumulators in a vector
  int rows;         // of the tile
  int vectors;      // in each row
  int step_length;  // products that one lane adds in one instruction
  widen_type a, b;  // as that instruction takes them
  widen_type offset_a;
  int prefetch_bytes;  // in a stream of packed weights
  bool a_by_lane;
  int packed_columns;
  int streamed_panels;
  bool fetches_next_block;

  bool has_matrices() const { return step_length == 8; }
  int columns() const { return lanes * vectors; }
  Geometry geometry() const {
    return {lanes,    rows,      columns(),      step_length,     info(b).bytes(),
            offset_a, a_by_lane, packed_columns, streamed_panels, fetches_next_block};
  }
};

// An output is at row `row` of tile `tile`, and at lane `lane` of vector `vector` of panel `panel`.
struct TileCoordinates {
  const Halide::Var lane{"lane"}, vector{"vector"}, row{"row"}, panel{"panel"}, tile{"tile"};
  const Halide::Var edge{"edge"};  // with has_edge_apart(), 1 in the code for the right edge
};

GemmTile choose_tile(const Spec &spec, const Machine &machine);

// The tile without the bf16 dot instruction.
GemmTile choose_exact_tile(const Spec &spec, Machine machine);

// The loops for tiles that have `least_rows` to `rows` rows, and just this many vectors.
struct TileVersion {
  int least_rows, rows, vectors;
};
// Smaller versions serve the edges. A fixed shape gets only those that it reaches.
std::vector<TileVersion> tile_versions(const Spec &spec, const GemmTile &tile, GemmVariant variant);

}  // namespace widen
