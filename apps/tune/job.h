// A job is one thing to tune: a spec at one shape, on one target. A candidate is a schedule for it,
// in the words of a tuning file.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "generators/compiler/tuned_spec.h"

namespace widen::tune {

struct Job {
  Spec spec;  // a GEMM's has its layouts, and whichever extents its pipelines take as fixed
  CallShape shape;
  widen_target target;
  int32_t threads;
  bool from_memory = false;  // its weights, or K and V, are timed as if no cache held them

  ShapeRange served() const;  // by its winner; without a shape, all but the empty ones
  TunedSpec with(const Schedule &tuning) const { return {spec, target, served(), threads, tuning}; }
  bool operator==(const Job &other) const;  // as their text() is, but quickly
  Spec sized_spec() const;                  // with the extents of the shape
  std::string spec_text() const;            // without the extents
  std::string shape_text() const;           // m=64 n=64 k=64 batch=1
  std::string text() const;                 // those two and the target, which tell jobs apart
};

// Of CallShape's extents, in order.
std::vector<std::string> extent_names(Kind kind);

// Takes a completed spec. An extent of 0 is the spec's, or else 1 where that is the usual one.
// Throws std::invalid_argument if one is missing, or if the target cannot be tuned.
Job make_job(Job job);

// Throws std::invalid_argument unless `text` is a whole number from 1 to `most`.
int64_t parse_count(const std::string &name, const std::string &text, int64_t most);

std::string joined(const std::vector<std::string> &words, const std::string &separator = ", ");

inline constexpr const char *kHandSchedule = "hand";
// With a seed, it gives one of many schedules.
inline constexpr const char *kSampler = "Adams2019";
// Halide's fourth autoscheduler, which serves only the Halide generators.
inline constexpr const char *kGpuAutoscheduler = "Anderson2021";

// Text, so that what this release does not know survives a resumed run or a merge.
struct Candidate {
  std::string schedule = kHandSchedule;  // or an autoscheduler
  std::map<std::string, std::string> parameters;

  bool is_hand() const { return schedule == kHandSchedule; }
  bool is_default() const { return is_hand() && parameters.empty(); }
  bool is_sample() const { return !is_hand() && !parameters.empty(); }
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
