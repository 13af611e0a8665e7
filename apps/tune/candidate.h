// A schedule and its parameters, in the words of a tuning file.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "apps/tune/job.h"

namespace widen::tune {

inline constexpr const char *kHandSchedule = "hand";
// Halide's fourth autoscheduler, which serves only the Halide generators.
inline constexpr const char *kGpuAutoscheduler = "Anderson2021";

// Text, so that what this release does not know survives a resumed run or a merge.
struct Candidate {
  std::string schedule = kHandSchedule;  // or an autoscheduler
  std::map<std::string, std::string> parameters;

  bool is_hand() const { return schedule == kHandSchedule; }
  bool is_default() const { return is_hand() && parameters.empty(); }
  std::string value(const std::string &name) const;  // empty if it is left to the default
  std::string text() const;                          // columns=256 tile=8x3
};

// Reads what Candidate::text writes of the hand schedule.
Candidate parse_candidate(const std::string &text);

// The candidate makes sense, but this release has no such schedule for the job.
struct NoSuchSchedule : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Throws NoSuchSchedule, or plain std::invalid_argument for a value that makes no sense.
Schedule resolve(const Candidate &candidate, const Job &job);

using Values = std::vector<std::string>;

// One to search.
struct Parameter {
  std::string name;
  Values values;  // an empty one is the default
};

// The values that `variant` can have in this job.
std::map<std::string, int> possible_variants(const Job &job);

}  // namespace widen::tune
