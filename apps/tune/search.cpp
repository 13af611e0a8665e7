#include "apps/tune/search.h"

#include <algorithm>
#include <set>

#include "generators/compiler/pipelines.h"
#include "runtime/core/view.h"
#include "runtime/tables/gemm_variants.h"

namespace widen::tune {
namespace {

using Values = std::vector<std::string>;

// From `least` by factors of `step`, up to `most` or the first that holds all of `extent`.
Values sizes(int64_t least, int64_t step, int64_t most, int64_t extent) {
  Values values;
  for (int64_t size = least; extent > least && size <= most && size / step < extent; size *= step) {
    values.push_back(std::to_string(size));
  }
  return values;
}

Values thread_counts(int32_t threads) {
  Values values;
  for (int32_t count = threads; threads > 1 && count > 0; count /= 2) {
    values.push_back(std::to_string(count));
  }
  return values;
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
    const bool is_default = tile.rows == usual.thread_rows && tile.vectors == usual.thread_columns;
    if (with_default || !is_default) values.push_back(tile.text());
  }
  return values;
}

Candidate with_value(Candidate candidate, const std::string &name, const std::string &value) {
  candidate.parameters[name] = value;
  if (value.empty()) candidate.parameters.erase(name);
  return candidate;
}

bool can_repeat(const Candidate &candidate, const Job &job) {
  try {
    resolve(candidate, job);
    return true;
  } catch (const std::invalid_argument &) {
    return false;
  }
}

}  // namespace

std::vector<const Trial *> ranking(const Entry &entry) {
  std::vector<const Trial *> trials;
  for (const Trial &trial : entry.trials) {
    if (trial.outcome == Outcome::kTimed) trials.push_back(&trial);
  }
  // A parameter must earn its place, or noise would leave every one of them set.
  const auto score = [](const Trial *trial) {
    return trial->measurement.speedup * (1 - 0.005 * trial->candidate.parameters.size());
  };
  std::stable_sort(trials.begin(), trials.end(), [&](const Trial *first, const Trial *second) {
    return score(first) > score(second);
  });
  const auto repeatable = [&](const Trial *trial) {
    return can_repeat(trial->candidate, entry.job);
  };
  trials.erase(std::remove_if(trials.begin(), trials.end(), std::not_fn(repeatable)), trials.end());
  return trials;
}

Search::Search(const Job &job, Candidate start, const Shard &shard) : start_(std::move(start)) {
  const int64_t *extents = job.shape.extents;
  Values variants;
  for (const auto &variant : possible_variants(job)) variants.push_back(variant.first);
  if (variants.size() == 1) variants.clear();
  parameters_ = {{"variant", variants}, {"threads", thread_counts(job.threads)}};
  if (is_gpu(job.target)) {
    parameters_.pop_back();
    if (job.spec.kind == kGemm)
      parameters_.push_back({"tile", promising_gpu_tiles(job, !start_.value("tile").empty())});
  } else if (job.spec.kind == kGemm) {
    const Geometry usual = plan_level(job.spec, job.target).level.geometry;
    // One block of the staged B should not overflow L2 by much.
    const int64_t column_bytes = std::min(job.spec.k, block_length(job.spec)) * usual.staged_bytes;
    const int64_t widest = std::min(kMaxColumns, 2 * level2_cache_bytes() / column_bytes);
    if (!is_one_rectangle(job.spec)) {
      parameters_.push_back({"columns", sizes(usual.panel_columns, 2, widest, extents[1])});
      parameters_.push_back({"rows", sizes(kBandRows, 2, 8192, extents[0])});
    }
    parameters_.push_back({"tile", promising_tiles(job, usual, !start_.value("tile").empty())});
  } else {
    const int64_t lines = extents[0] * extents[2];
    parameters_.push_back({"elements", sizes(2048, 4, 1 << 22, lines * extents[1])});
    parameters_.push_back({"lines", sizes(1, 4, 16384, lines)});
  }
  for (auto &[name, values] : parameters_) {
    values.erase(std::remove(values.begin(), values.end(), start_.value(name)), values.end());
    values.insert(values.begin(), start_.value(name));
  }

  Parameter &split = parameters_.back();
  Values own;
  for (size_t at = 0; at < split.values.size(); ++at) {
    if (shard.takes(at)) own.push_back(split.values[at]);
  }
  split.values = own;
  if (!own.empty()) start_ = with_value(start_, split.name, own.front());
}

bool Search::contains(const Candidate &candidate) const {
  const auto has_value = [&](const Parameter &parameter) {
    const Values &values = parameter.values;
    return std::count(values.begin(), values.end(), candidate.value(parameter.name)) != 0;
  };
  return candidate.is_hand() && std::all_of(parameters_.begin(), parameters_.end(), has_value);
}

std::optional<Candidate> Search::next(const Entry &entry,
                                      const std::function<bool(const Candidate &)> &affordable) {
  std::set<std::string> tried;
  for (const Trial &trial : entry.trials) tried.insert(trial.candidate.text());
  const auto is_open = [&](const Candidate &candidate) {
    return tried.count(candidate.text()) == 0 && contains(candidate) && affordable(candidate);
  };
  if (is_open(start_)) return start_;

  std::vector<Candidate> centres;
  for (const Trial *trial : ranking(entry)) {
    if (contains(trial->candidate)) centres.push_back(trial->candidate);
  }
  centres.push_back(start_);  // even if it failed
  for (const Candidate &centre : centres) {
    for (size_t count = 0; count < parameters_.size(); ++count, ++turn_) {
      const Parameter &parameter = parameters_[turn_ % parameters_.size()];
      for (const std::string &value : parameter.values) {
        Candidate neighbour = with_value(centre, parameter.name, value);
        if (is_open(neighbour)) return neighbour;
      }
    }
  }
  return std::nullopt;
}

}  // namespace widen::tune
