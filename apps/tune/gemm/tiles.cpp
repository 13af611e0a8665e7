#include "apps/tune/gemm/tiles.h"

#include <algorithm>
#include <set>

#include "generators/compiler/gpu_programs.h"
#include "runtime/core/view.h"
#include "runtime/tables/gemm_variants.h"
#include "runtime/tables/gpu_program.h"
#include "schedules/cpu/machine.h"

namespace widen::tune {
namespace {

constexpr int kMostVectors = 12;

struct Tile {
  int rows, vectors;  // on a GPU, the rows and columns of one thread

  std::string text() const { return std::to_string(rows) + "x" + std::to_string(vectors); }
};

int gpu_variant(const Job &job) {
  return gpu::gemm_variant(job.spec.m, gpu::any_order_type(job.spec, job.target) != 0);
}

// What a job on a GPU makes of `tile`, in which 0 stands for the default.
GpuTile gpu_tile(const Job &job, const Tile &tile) {
  PipelineId id{job.spec, job.target, gpu_variant(job)};
  id.tuning.tile_rows = tile.rows;
  id.tuning.tile_vectors = tile.vectors;
  return widen::gpu_tile(id);
}

std::vector<Tile> possible_gpu_tiles(const Job &job) {
  std::vector<Tile> tiles;
  for (const int rows : {8, 4, 2, 1}) {
    for (const int columns : {8, 4, 2, 1}) {
      if (gpu_tile(job, {rows, columns}).is_possible) tiles.push_back({rows, columns});
    }
  }
  return tiles;
}

std::vector<Tile> possible_tiles(const Job &job) {
  if (job.spec.quantize_a != 0) return {};
  if (is_gpu(job.target)) return possible_gpu_tiles(job);
  const Geometry usual = plan_level(job.spec, job.target).level.geometry;
  std::vector<Tile> tiles;
  for (int rows = 1; rows <= kBandRows; ++rows) {
    if (kBandRows % rows != 0 || (usual.a_by_lane != 0 && rows % usual.lanes != 0)) continue;
    for (int vectors = 1; vectors <= kMostVectors; ++vectors) {
      // Beside the accumulators: an element of A, and a row of B if that is used more than once.
      const int registers = rows * vectors + 1 + (rows > 1 ? vectors : 1);
      // Weights are packed once for all shapes, so their panels keep the default's width.
      const bool fits_weights = (job.spec.b_layout != kPackedB && !is_block(job.spec.b)) ||
                                vectors * usual.lanes == usual.panel_columns;
      if (registers <= machine_for(job.target).registers && fits_weights) {
        tiles.push_back({rows, vectors});
      }
    }
  }
  return tiles;
}

}  // namespace

void set_tile(const std::string &value, const Job &job, Tuning &tuning) {
  const size_t cross = value.find('x');
  if (cross == std::string::npos) {
    throw std::invalid_argument("tile is '" + value + "'; write rows by vectors, as in 6x4");
  }
  tuning.tile_rows = parse_count("the rows of tile", value.substr(0, cross), kBandRows);
  tuning.tile_vectors = parse_count("the vectors of tile", value.substr(cross + 1), kMostVectors);
  for (const Tile &tile : possible_tiles(job)) {
    if (tile.rows == tuning.tile_rows && tile.vectors == tuning.tile_vectors) return;
  }
  throw NoSuchSchedule("there is no tile " + value + " for this spec and target");
}

// Each costs a compilation, so these are the few that look best on paper.
Values promising_tiles(const Job &job, const Geometry &usual, bool with_default) {
  constexpr size_t kMostTiles = 12;
  const int64_t m = job.spec.m;
  const int64_t n = divide_up(job.spec.n, usual.lanes);
  // Cycles for one k of the whole output. Each tile is bound by its multiply-adds or their
  // latency, and pays a little for its loads.
  const auto cycles = [&](const Tile &tile) {
    static constexpr int64_t kInFlight = 8;
    const auto one = [](int64_t rows, int64_t vectors) {
      return rows * vectors == 0 ? 0 : 2 * std::max(rows * vectors, kInFlight) + rows + vectors;
    };
    const auto band = [&](int64_t rows) {
      return n / tile.vectors * one(rows, tile.vectors) + one(rows, n % tile.vectors);
    };
    return m / tile.rows * band(tile.rows) + band(m % tile.rows);
  };
  // Tiles that the shape cuts down to the same size have the same code.
  std::set<std::pair<int64_t, int64_t>> seen;
  const auto is_new = [&](const Tile &tile) {
    return seen.emplace(std::min<int64_t>(tile.rows, m), std::min<int64_t>(tile.vectors, n)).second;
  };
  if (!with_default) is_new({usual.tile_rows, usual.panel_columns / usual.lanes});

  std::vector<Tile> tiles = possible_tiles(job);
  std::stable_sort(tiles.begin(), tiles.end(), [&](const Tile &first, const Tile &second) {
    return cycles(first) < cycles(second);
  });
  Values values;
  for (const Tile &tile : tiles) {
    if (values.size() < kMostTiles && is_new(tile)) values.push_back(tile.text());
  }
  return values;
}

// Those that pad the output least come first, and among them the larger ones.
Values promising_gpu_tiles(const Job &job, bool with_default) {
  const auto padded = [&](const Tile &tile) {
    const GpuTile block = gpu_tile(job, tile);
    return round_up(job.spec.m, block.rows) * round_up(job.spec.n, block.columns);
  };
  std::vector<Tile> tiles = possible_tiles(job);
  std::stable_sort(tiles.begin(), tiles.end(), [&](const Tile &first, const Tile &second) {
    return padded(first) < padded(second);
  });
  const GpuTile usual = gpu_tile(job, {});
  Values values;
  for (const Tile &tile : tiles) {
    // Such a tile cannot use tensor cores, so its floats would differ from the default's.
    if (gpu_variant(job) == gpu::kAnyOrder && std::min(tile.rows, tile.vectors) == 1) continue;
    const bool is_default = tile.rows == usual.thread_rows && tile.vectors == usual.thread_columns;
    if (with_default || !is_default) values.push_back(tile.text());
  }
  return values;
}

}  // namespace widen::tune
