#include "apps/tune/space.h"

#include <algorithm>
#include <set>

#include "apps/harness/gemm/problem.h"
#include "generators/compiler/gpu_programs.h"
#include "generators/compiler/pipelines.h"
#include "runtime/core/thread_pool.h"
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

// For one row, the vectors are the columns that are read side by side.
std::vector<Tile> possible_block_tiles(const Job &job) {
  const Machine &machine = machine_for(job.target);
  std::vector<Tile> tiles;
  for (const int rows : {1, 4, 6, 8, 3, 2}) {
    for (const int vectors : {2, 4, 1, 8}) {
      if ((rows == 1) == (job.shape.extents[0] == 1) &&
          rows * vectors <= machine.registers * 3 / 4 &&
          is_block_tile(job.sized_spec(), machine, rows, vectors))
        tiles.push_back({rows, vectors});
    }
  }
  return tiles;
}

std::vector<Tile> possible_tiles(const Job &job) {
  if (is_gpu(job.target))
    return job.spec.quantize_a != 0 ? std::vector<Tile>() : possible_gpu_tiles(job);
  if (job.spec.quantize_a != 0) return possible_block_tiles(job);
  const Geometry usual = plan_code(job.spec, job.target).geometry;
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
  const int64_t m = job.shape.extents[0];
  const int64_t n = divide_up(job.shape.extents[1], usual.lanes);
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

Values prefetch_distances(const Job &job, bool with_default) {
  const Machine &machine = machine_for(job.target);
  const int usual =
      job.spec.quantize_a != 0 ? machine.block_prefetch_bytes : machine.weight_prefetch_bytes;
  Values values;
  for (int bytes = 512; bytes <= 16384; bytes *= 2) {
    if (with_default || bytes != usual) values.push_back(std::to_string(bytes));
  }
  return values;
}

std::unique_ptr<harness::Problem> sample_gemm(harness::GemmProblem part, harness::Random &random) {
  narrow({{&part.a, -2},
          {&part.out, -2},
          {&part.c, -2},
          {&part.gate, -2},
          {&part.a_scale, -1},
          {&part.a_zero, -1}},
         2, random);
  narrow({{&part.b, -1},
          {&part.out, -1},
          {&part.c, -1},
          {&part.gate, -1},
          {&part.bias, -1},
          {&part.b_scale, -1},
          {&part.b_zero, -1}},
         8, random);
  if (part.out.rank() == 3) {
    narrow({{&part.out, -3}, {&part.a, -3}, {&part.b, -3}, {&part.c, -3}, {&part.gate, -3}}, 1,
           random);
  }
  return std::make_unique<harness::GemmProblem>(part);
}

struct GemmSpace : Space {
  GemmSpace() {
    extents = {{"m", &Spec::m, 0, nullptr},
               {"n", &Spec::n, 0, nullptr},
               {"k", &Spec::k, 0, nullptr},
               {"batch", nullptr, 1, "Products in one call (default: 1)"}};
    counts = {{"rows", &Tuning::rows, 8192},
              {"columns", &Tuning::columns, kMaxColumns},
              {"prefetch", &Tuning::prefetch, kLongestPrefetch},
              {"threads", &Tuning::threads, kMaxThreads}};
    proofs = {{1, 1, 1, 1}, {67, 131, 777, 2}, {256, 512, 1024, 1}};
    has_any_order = true;
  }

  Spec with_layouts(Spec spec) const override {
    if (spec.a_layout == kAnyA) spec.a_layout = kRowMajorA;
    if (spec.b_layout == kAnyB) spec.b_layout = is_block(spec.b) ? kTransposedB : kRowMajorB;
    return spec;
  }

  // A block format gains nothing by knowing N and K, and its shapes then share their pipelines.
  Spec kernel_for(const Job &job) const override {
    Spec spec = job.sized_spec();
    const ShapeRange served = job.served();
    if (served.least.extents[0] != served.most.extents[0]) spec.m = 0;
    if (spec.quantize_a != 0 && !is_gpu(job.target)) spec.n = spec.k = 0;
    return spec;
  }

  ShapeRange widened(const Job &job, ShapeRange range) const override {
    return is_gpu(job.target) || is_one_macro_tile(job.sized_spec()) ? range
                                                                     : with_like_rows(range);
  }

  std::vector<int> variants(const Job &job) const override {
    if (is_gpu(job.target) || job.spec.quantize_a != 0) return {};
    return {kGemmKBlocked,        kGemmShort,           kGemmInPlace,
            kGemmInPlaceKBlocked, kGemmFewRows,         kGemmFewRowsTransposed,
            kGemmKBlockedRows,    kGemmShortRagged,     kGemmWholeK,
            kGemmStreamed,        kGemmOneRowTransposed};
  }

  bool set(const std::string &name, const std::string &value, const Job &job,
           Tuning &tuning) const override {
    if (name == "tile") set_tile(value, job, tuning);
    return name == "tile";
  }

  std::vector<Parameter> parameters(const Job &job, const Candidate &start) const override {
    const bool with_default = !start.value("tile").empty();
    if (is_gpu(job.target)) return {{"tile", promising_gpu_tiles(job, with_default)}};
    const Spec sized = job.sized_spec();
    Geometry usual = plan_code(job.spec, job.target).geometry;
    if (sized.m == 1 && sized.quantize_a != 0) usual = geometry_of(kGemmBlocksRow, usual);
    const Parameter tile = {"tile", promising_tiles(job, usual, with_default)};
    if (is_one_macro_tile(sized)) return {tile};
    const bool quantizes = sized.quantize_a != 0;
    // One block of the packed B should not overflow L2 by much.
    const int64_t column_bytes = std::min(sized.k, block_length(sized)) * usual.packed_bytes;
    const int64_t widest =
        quantizes ? kMaxColumns : std::min(kMaxColumns, 2 * level2_cache_bytes() / column_bytes);
    // Weights that stay in the caches need no hints.
    const bool streams = job.from_memory && sized.b_layout == kPackedB &&
                         (is_block(sized.b) || sized.m <= usual.tile_rows);
    return {{"columns", sizes(usual.panel_columns, 2, widest, sized.n)},
            {"rows", quantizes ? sizes(16, 2, 1024, sized.m) : sizes(kBandRows, 2, 8192, sized.m)},
            {"prefetch",
             streams ? prefetch_distances(job, !start.value("prefetch").empty()) : Values()},
            tile};
  }

  std::string autoscheduler_lack(const Job &job) const override {
    if (is_block(job.spec.b)) return "cannot read block formats";
    if (job.spec.gate != 0) return "takes no gate";
    return job.spec.b_layout == kPackedB ? "cannot read packed weights" : "";
  }

  double bytes(const Job &job, double out_bytes) const override {
    const auto extent = [&](int axis) { return static_cast<double>(job.shape.extents[axis]); };
    const TypeInfo &b = info(job.spec.b);
    const double one_k =
        extent(0) * info(job.spec.a).bytes() + extent(1) * b.bytes() / b.record_elements;
    return extent(3) * (one_k * extent(2) + extent(0) * extent(1) * out_bytes);
  }

  Operands operands(const Job &job) const override {
    const auto problem = std::make_shared<harness::GemmProblem>(
        harness::ordinary_gemm(job.sized_spec(), job.shape.extents[3]));
    return {problem, [problem](harness::Random &random) { return sample_gemm(*problem, random); }};
  }
};

}  // namespace

const Space &gemm_space() {
  static const GemmSpace kSpace;
  return kSpace;
}

}  // namespace widen::tune
