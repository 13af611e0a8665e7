// What tuning has found out, as it is kept in a tuning file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/tune/job.h"

namespace widen::tune {

enum class Outcome { kTimed, kWrongBits, kFailed, kCrashed, kTimedOut };
inline constexpr const char *kOutcomeNames[] = {"timed", "wrong bits", "failed", "crashed",
                                                "timed out"};

// Of a candidate and the default, timed in turns.
struct Measurement {
  double seconds = 0;  // of one call of the candidate; if it timed out, those that it was given
  double speedup = 0;  // the median over the rounds
  double noise = 0;    // how much lower the true median could be

  bool beats_default() const;
};

struct Trial {
  Candidate candidate;
  Outcome outcome = Outcome::kTimed;
  Measurement measurement;
  std::string message;  // the cause of any other outcome
  double after = 0;     // seconds of tuning this job, through all its runs
};

struct Entry {
  Job job;
  std::string cpu;
  Candidate winner;
  std::optional<Measurement> measurement;  // of the winner; absent until a run has finished
  std::vector<Trial> trials;

  const Trial *find(const Candidate &candidate) const;
  // The fastest of one schedule's trials, or else one that failed; NULL if there is none.
  const Trial *best_of(const std::string &schedule) const;
  // Replaces any earlier trial of the same candidate.
  void record(const Trial &trial);
};

// The entry for the same job as `fresh`, which is added if there is none. Throws
// std::invalid_argument if that was measured on another CPU, with other threads, or with its
// weights elsewhere.
Entry &entry_for(std::vector<Entry> &entries, const Entry &fresh);

// Keeps the trials of both, and the winner that was measured to be faster.
void merge_entries(std::vector<Entry> &entries, const std::vector<Entry> &more);

// The model of this machine's CPU.
std::string cpu_name();

}  // namespace widen::tune
