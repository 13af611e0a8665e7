#include "schedules/cpu/gemm/tile.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <string>

#include "runtime/tables/extents.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {
namespace {

// The sizes that the pieces of a fixed `extent` have, in units of `unit`.
std::set<int> piece_sizes(int extent, int piece, int unit) {
  std::set<int> sizes;
  if (extent >= piece) sizes.insert(piece / unit);
  if (extent % piece != 0) sizes.insert(static_cast<int>(divide_up(extent % piece, unit)));
  return sizes;
}

// The types that the tile multiplies, and how many products a lane adds at once.
void choose_operands(const Spec &spec, const Machine &machine, GemmTile &tile) {
  const auto is_bf16_float = [](widen_type type) {
    return is_float(type) && holds(WIDEN_BF16, type);
  };
  const bool bytes = info(spec.a).bytes() == 1 && info(spec.b).bytes() == 1;
  tile.a = tile.b = spec.acc;
  if (spec.acc == WIDEN_I64) {
    tile.a = tile.b = WIDEN_I32;
  } else if (spec.acc == WIDEN_I32 && bytes && machine.byte_dot.products == 4) {
    const bool unsigned_a = machine.byte_dot.unsigned_codes;
    tile.a = unsigned_a ? WIDEN_U8 : WIDEN_I8;
    tile.offset_a = unsigned_a ? WIDEN_I8 : WIDEN_U8;
    tile.b = WIDEN_I8;
    tile.step_length = machine.byte_dot.has_matrices ? 8 : 4;
    return;
  } else if (spec.acc == WIDEN_I32 && !machine.byte_dot.unsigned_codes) {
    // Packing subtracts the zero points, after which only bytes are sure to fit in i16.
    if (bytes || (spec.a_zero == 0 && spec.b_zero == 0)) tile.a = tile.b = WIDEN_I16;
    tile.step_length = 1;
    return;
  } else if (spec.acc == WIDEN_I32) {
    tile.a = tile.b = WIDEN_I16;
  } else if (spec.acc == WIDEN_F32 && machine.has_bf16_dot && is_bf16_float(spec.a) &&
             is_bf16_float(spec.b)) {
    tile.a = tile.b = WIDEN_BF16;
  }
  tile.step_length = info(tile.b).bytes() < 4 ? 4 / info(tile.b).bytes() : 1;
}

// A broadcast takes a turn of the pipes that multiply, and LLVM is sure to avoid one only if the
// rows of A come as whole vectors.
void fit_lane_operands(const Spec &spec, const Machine &machine, GemmTile &tile) {
  const bool small_float = is_float(spec.b) && holds(WIDEN_F16, spec.b);
  // Packed weights that no one instruction widens need registers for their decoding.
  const bool decodes = is_block(spec.b) || spec.b == WIDEN_E4M3 || spec.b == WIDEN_TF32 ||
                       (small_float && !machine.has_f16);
  tile.a_by_lane = true;
  tile.rows = decodes ? 4 : 8;
  tile.vectors = decodes ? 4 : 3;
}

// One panel that spans a narrow, fixed N reads A once, and has as many rows as registers allow.
// Packed weights serve every shape, so a kernel that may meet them keeps the usual width.
void span_columns(const Spec &spec, const Machine &machine, GemmTile &tile) {
  if (spec.n == 0 || is_block(spec.b) || spec.b_layout == kAnyB || spec.b_layout == kPackedB)
    return;
  tile.packed_columns = tile.columns();
  // Beside dot instructions, LLVM would shuffle shorter vectors with ones that only AMD has.
  if (machine.vector_bytes == 64 && tile.step_length == 1 && 2 * spec.n <= tile.lanes)
    tile.lanes /= 2;
  const auto vectors = static_cast<int>(divide_up(spec.n, tile.lanes));
  // For an element of A, and for an integer product.
  const int spare = is_float(spec.acc) ? 1 : 2;
  // More rows would not leave a general register for each.
  for (const int rows : {12, 8, 6, 4}) {
    if (rows * vectors > machine.registers * 3 / 4 ||
        (rows + 1) * vectors + spare > machine.registers)
      continue;
    tile.rows = rows;
    tile.vectors = vectors;
    return;
  }
}

}  // namespace

GemmTile choose_tile(const Spec &spec, const Machine &machine) {
  GemmTile tile{};
  choose_operands(spec, machine, tile);
  tile.lanes = machine.vector_bytes / info(spec.acc).bytes();
  // Three quarters of the registers accumulate. The rest hold a row of B and an element of A.
  tile.rows = 6;
  tile.vectors = machine.registers * 3 / 4 / tile.rows;
  if (machine.has_lane_operands) {
    fit_lane_operands(spec, machine, tile);
  } else {
    span_columns(spec, machine, tile);
  }
  const bool may_be_packed = spec.b_layout == kAnyB || spec.b_layout == kPackedB;
  tile.streamed_panels = std::max(machine.streamed_panels, 1);
  tile.fetches_next_block = may_be_packed && machine.fetches_next_block;
  tile.prefetch_bytes = machine.weight_prefetch_bytes;
  if (spec.quantize_a != 0) return tile;  // which has a tile of its own
  if (machine.tile_rows != 0) tile.rows = machine.tile_rows;
  if (machine.tile_vectors != 0) tile.vectors = machine.tile_vectors;
  if (is_block(spec.b) && tile.columns() % kBlockPanelColumns != 0)
    throw std::invalid_argument("a tile must span whole panels of a block format");
  if (kBandRows % tile.rows != 0) {
    throw std::invalid_argument("the rows of a tile must divide " + std::to_string(kBandRows));
  }
  return tile;
}

GemmTile choose_exact_tile(const Spec &spec, Machine machine) {
  const GemmTile usual = choose_tile(spec, machine);
  machine.has_bf16_dot = false;
  GemmTile tile = choose_tile(spec, machine);
  // The runtime plans for one geometry.
  tile.lanes = usual.lanes;
  return tile;
}

std::vector<TileVersion> tile_versions(const Spec &spec, const GemmTile &tile,
                                       GemmVariant variant) {
  std::set<int> widths;
  for (int vectors = 1; vectors <= tile.vectors; ++vectors) widths.insert(vectors);
  if (spec.n != 0) widths = piece_sizes(spec.n, tile.columns(), tile.lanes);

  std::vector<TileVersion> versions;
  for (const int vectors : widths) {
    // A corner earns its own code only in products that are small every way.
    std::set<int> heights = {tile.rows};
    if (vectors == *widths.rbegin()) heights.insert({1, 2, 4});
    if (is_short(variant) && 2 * vectors <= tile.vectors) heights.insert({2, 4});
    if (spec.m != 0) heights = piece_sizes(spec.m, tile.rows, 1);
    int least_rows = 1;
    for (const int rows : heights) {
      if (rows <= tile.rows) versions.push_back({least_rows, rows, vectors});
      least_rows = rows + 1;
    }
  }
  return versions;
}

}  // namespace widen
