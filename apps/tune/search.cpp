#include "apps/tune/search.h"

#include <algorithm>
#include <set>

#include "apps/tune/space.h"

namespace widen::tune {
namespace {

Values thread_counts(int32_t threads) {
  Values values;
  for (int32_t count = threads; threads > 1 && count > 0; count /= 2) {
    values.push_back(std::to_string(count));
  }
  return values;
}

Candidate with_value(Candidate candidate, const std::string &name, const std::string &value) {
  candidate.parameters[name] = value;
  if (value.empty()) candidate.parameters.erase(name);
  return candidate;
}

}  // namespace

bool can_repeat(const Candidate &candidate, const Job &job) {
  try {
    resolve(candidate, job);
    return true;
  } catch (const std::invalid_argument &) {
    return false;
  }
}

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

Candidate next_sample(const Entry &entry, const Shard &shard) {
  std::set<std::string> tried;
  for (const Trial &trial : entry.trials) tried.insert(trial.candidate.value("seed"));
  int64_t seed = shard.index + 1;
  while (tried.count(std::to_string(seed)) != 0) seed += shard.count;
  return {kSampler, {{"seed", std::to_string(seed)}}};
}

Search::Search(const Job &job, Candidate start, const Shard &shard) : start_(std::move(start)) {
  Values variants;
  for (const auto &variant : possible_variants(job)) variants.push_back(variant.first);
  if (variants.size() == 1) variants.clear();
  parameters_ = {{"variant", variants}};
  if (!is_gpu(job.target)) parameters_.push_back({"threads", thread_counts(job.threads)});
  const std::vector<Parameter> others = space_of(job.spec.kind).parameters(job, start_);
  parameters_.insert(parameters_.end(), others.begin(), others.end());
  for (auto &[name, values] : parameters_) {
    if (values.empty()) values.emplace_back();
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
