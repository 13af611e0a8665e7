#include "apps/tune/record.h"

#include <algorithm>
#include <fstream>

namespace widen::tune {

bool Measurement::beats_default() const {
  // Where code and data happen to lie is worth about this much, however steady the rounds are.
  constexpr double kLeastGain = 0.02;
  return speedup > 1 + std::max(noise, kLeastGain);
}

const Trial *Entry::find(const Candidate &candidate) const {
  for (const Trial &trial : trials) {
    const Candidate &tried = trial.candidate;
    if (tried.schedule == candidate.schedule && tried.parameters == candidate.parameters) {
      return &trial;
    }
  }
  return nullptr;
}

const Trial *Entry::best_of(const std::string &schedule) const {
  const Trial *best = nullptr;
  for (const Trial &trial : trials) {
    if (trial.candidate.schedule != schedule) continue;
    if (best == nullptr || trial.measurement.speedup > best->measurement.speedup) best = &trial;
  }
  return best;
}

void Entry::record(const Trial &trial) {
  const Trial *earlier = find(trial.candidate);
  (earlier != nullptr ? trials[earlier - trials.data()] : trials.emplace_back()) = trial;
}

Entry &entry_for(std::vector<Entry> &entries, const Entry &fresh) {
  const auto conditions = [](const Entry &entry) {
    return "with --threads " + std::to_string(entry.job.threads) +
           (entry.job.from_memory ? " --from-memory" : "") + " on " + entry.cpu;
  };
  for (Entry &entry : entries) {
    if (!(entry.job == fresh.job)) continue;
    if (conditions(entry) == conditions(fresh)) return entry;
    throw std::invalid_argument(fresh.job.text() + " was tuned " + conditions(entry) +
                                ", and cannot be joined by trials " + conditions(fresh) +
                                "; keep those in a file of their own");
  }
  return entries.emplace_back(Entry{fresh.job, fresh.cpu, {}, {}, {}});
}

void merge_entries(std::vector<Entry> &entries, const std::vector<Entry> &more) {
  for (const Entry &theirs : more) {
    Entry &ours = entry_for(entries, theirs);
    for (const Trial &trial : theirs.trials) {
      if (ours.find(trial.candidate) == nullptr) ours.trials.push_back(trial);
    }
    const double unmeasured = ours.winner.is_default() ? -1 : 0;
    const double our_speedup = ours.measurement ? ours.measurement->speedup : unmeasured;
    if (theirs.measurement.value_or(Measurement{}).speedup <= our_speedup) continue;
    ours.winner = theirs.winner;
    ours.measurement = theirs.measurement;
  }
}

std::string cpu_name() {
  std::map<std::string, std::string> facts;  // of the first core
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (colon != std::string::npos) facts[line.substr(0, line.find('\t'))] = line.substr(colon + 2);
  }
  // A virtual machine may have a vague name, and ARM has none, so the numbers go with it.
  std::vector<std::string> found;
  if (facts.count("model name") != 0) found.push_back(facts["model name"]);
  for (const char *key : {"cpu family", "model", "CPU implementer", "CPU part"}) {
    if (facts.count(key) != 0) found.push_back(key + (" " + facts[key]));
  }
  return found.empty() ? "an unknown CPU" : joined(found);
}

}  // namespace widen::tune
