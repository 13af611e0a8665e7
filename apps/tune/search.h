// Which parameters of the hand schedule to try next. It changes one parameter of the best trial at
// a time, and moves on to the second best when that has no untried neighbour. All its state but
// the parameter in turn lies in the trials, so a resumed run goes on where the last one stopped.
#pragma once

#include <functional>
#include <optional>

#include "apps/tune/record.h"

namespace widen::tune {

// The part of some work that one of several machines does.
struct Shard {
  int64_t index = 0, count = 1;

  bool takes(size_t item) const { return static_cast<int64_t>(item) % count == index; }
};

// Whether this release has the schedule.
bool can_repeat(const Candidate &candidate, const Job &job);

// The timed trials that it can repeat, best first.
std::vector<const Trial *> ranking(const Entry &entry);

// Of the shard's seeds, the first that has no trial.
Candidate next_sample(const Entry &entry, const Shard &shard);

class Search {
 public:
  // A parameter that `start` sets is left to the default only if it has no other values. Shards
  // split the tiles of a GEMM, and the lines of a reduction.
  Search(const Job &job, Candidate start, const Shard &shard);

  // `affordable` may rule candidates out for now. Empty if none is left.
  std::optional<Candidate> next(const Entry &entry,
                                const std::function<bool(const Candidate &)> &affordable);

 private:
  bool contains(const Candidate &candidate) const;

  Candidate start_;
  std::vector<Parameter> parameters_;  // the last is the one that shards split
  size_t turn_ = 0;
};

}  // namespace widen::tune
