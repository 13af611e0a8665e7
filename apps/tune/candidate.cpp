#include "apps/tune/candidate.h"

#include <algorithm>
#include <sstream>

#include "generators/compiler/pipelines.h"
#include "runtime/core/thread_pool.h"
#include "runtime/ops/reduce/whole_lines.h"
#include "runtime/tables/gemm_variants.h"
#include "runtime/tables/gpu_program.h"
#include "runtime/tables/reduce_variants.h"
#include "schedules/cpu/machine.h"

namespace widen::tune {
namespace {

constexpr int kMostVectors = 12;

struct Count {
  const char *name;
  Kind kind;
  int32_t Tuning::*field;
  int64_t most;  // bounds the scratch that a call can be made to ask for
};

constexpr Count kCounts[] = {
    {"rows", kGemm, &Tuning::rows, 8192},
    {"columns", kGemm, &Tuning::columns, kMaxColumns},
    {"threads", kGemm, &Tuning::threads, kMaxThreads},
    {"lines", kReduce, &Tuning::lines, 16384},
    {"elements", kReduce, &Tuning::elements, 1 << 22},
    {"threads", kReduce, &Tuning::threads, kMaxThreads},
};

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

void set_parameter(const std::string &name, const std::string &value, const Job &job,
                   Tuning &tuning) {
  if (name == "tile" && job.spec.kind == kGemm) return set_tile(value, job, tuning);
  if (name == "variant") {
    const std::map<std::string, int> variants = possible_variants(job);
    if (variants.count(value) == 0) {
      throw NoSuchSchedule("there is no variant '" + value + "' for this spec and shape");
    }
    tuning.variant = 1 + variants.at(value);
    return;
  }
  for (const Count &count : kCounts) {
    if (count.name != name || count.kind != job.spec.kind || is_gpu(job.target)) continue;
    tuning.*count.field = parse_count(name, value, count.most);
    return;
  }
  throw NoSuchSchedule("the schedule has no parameter '" + name + "'");
}

int32_t autoscheduler_number(const std::string &name, const Job &job) {
  const bool for_gpus = name == kGpuAutoscheduler;
  if (for_gpus && !is_gpu(job.target)) throw NoSuchSchedule(name + " schedules only for GPUs");
  const auto *found = std::find(std::begin(kAutoschedulers), std::end(kAutoschedulers), name);
  if (found == std::end(kAutoschedulers) && !for_gpus) {
    throw NoSuchSchedule("there is no schedule '" + name + "'; the autoschedulers are " +
                         joined({std::begin(kAutoschedulers), std::end(kAutoschedulers)}));
  }
  if (is_gpu(job.target)) {
    throw NoSuchSchedule(name +
                         " cannot schedule a library's GPU kernels, which Halide's runtime "
                         "does not launch; give it to widen-generator");
  }
  if (job.spec.kind == kReduce && job.shape.extents[1] > kLongestWholeLine) {
    throw NoSuchSchedule(name + " takes a length of up to " + std::to_string(kLongestWholeLine));
  }
  if (job.spec.b_layout == kPackedB) throw NoSuchSchedule(name + " cannot read packed weights");
  return static_cast<int32_t>(1 + found - std::begin(kAutoschedulers));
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

}  // namespace

std::string Candidate::value(const std::string &name) const {
  return parameters.count(name) != 0 ? parameters.at(name) : "";
}

std::string Candidate::text() const {
  std::vector<std::string> words;
  if (!is_hand()) words.push_back(schedule);
  for (const auto &[name, given] : parameters) (words.emplace_back(name) += "=") += given;
  return words.empty() ? "the default" : joined(words, " ");
}

Candidate parse_candidate(const std::string &text) {
  Candidate candidate;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) throw std::invalid_argument("'" + word + "' is no NAME=VALUE");
    candidate.parameters[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return candidate;
}

Tuning resolve(const Candidate &candidate, const Job &job) {
  Tuning tuning;
  if (!candidate.is_hand()) {
    tuning.autoscheduler = autoscheduler_number(candidate.schedule, job);
    if (!candidate.parameters.empty())
      throw NoSuchSchedule(candidate.schedule + " takes no parameters");
  }
  for (const auto &[name, value] : candidate.parameters) set_parameter(name, value, job, tuning);
  return tuning;
}

GpuTile gpu_tile(const Job &job, const Tile &tile) {
  PipelineId id{job.spec, job.target, gpu::gemm_variant(job.spec.m)};
  id.tuning.tile_rows = tile.rows;
  id.tuning.tile_vectors = tile.vectors;
  return gpu_tile(id);
}

std::vector<Tile> possible_tiles(const Job &job) {
  if (is_gpu(job.target)) return possible_gpu_tiles(job);
  const Geometry usual = plan_level(job.spec, job.target).level.geometry;
  std::vector<Tile> tiles;
  for (int rows = 1; rows <= kBandRows; ++rows) {
    if (kBandRows % rows != 0 || (usual.a_by_lane != 0 && rows % usual.lanes != 0)) continue;
    for (int vectors = 1; vectors <= kMostVectors; ++vectors) {
      // Beside the accumulators: an element of A, and a row of B if that is used more than once.
      const int registers = rows * vectors + 1 + (rows > 1 ? vectors : 1);
      // Weights are packed once for all shapes, so their panels keep the default's width.
      const bool fits_weights =
          job.spec.b_layout != kPackedB || vectors * usual.lanes == usual.panel_columns;
      if (registers <= machine_for(job.target).registers && fits_weights) {
        tiles.push_back({rows, vectors});
      }
    }
  }
  return tiles;
}

std::map<std::string, int> possible_variants(const Job &job) {
  if (is_gpu(job.target)) {
    if (job.spec.kind == kGemm || job.spec.op == WIDEN_REDUCE_CUMSUM) return {};
    return {{gpu_variant_name(kReduce, gpu::kByLanes), gpu::kByLanes},
            {gpu_variant_name(kReduce, gpu::kByThread), gpu::kByThread}};
  }
  const Level level = plan_level(job.spec, job.target).level;
  const std::vector<int> choices =
      job.spec.kind == kGemm
          ? std::vector<int>{kGemmDeep,        kGemmShallow, kGemmShort,      kGemmInPlace,
                             kGemmInPlaceDeep, kGemmThin,    kGemmThinTurned, kGemmDeepRows,
                             kGemmShortRagged, kGemmStreamed}
          : std::vector<int>{kAlong, kDown};
  std::map<std::string, int> variants;
  for (const int variant : choices) {
    if (level.has(variant)) variants[variant_name(job.spec.kind, variant)] = variant;
  }
  return variants;
}

}  // namespace widen::tune
