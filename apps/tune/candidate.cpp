#include "apps/tune/candidate.h"

#include <algorithm>
#include <sstream>

#include "apps/tune/space.h"
#include "generators/compiler/gpu_programs.h"

namespace widen::tune {
namespace {

void set_parameter(const std::string &name, const std::string &value, const Job &job,
                   Tuning &tuning) {
  const Space &space = space_of(job.spec.kind);
  if (space.set(name, value, job, tuning)) return;
  if (name == "variant") {
    const std::map<std::string, int> variants = possible_variants(job);
    const auto found = variants.find(present_variant_name(value));
    if (found == variants.end()) {
      throw NoSuchSchedule("there is no variant '" + value + "' for this spec and shape");
    }
    tuning.variant = 1 + found->second;
    return;
  }
  for (const Count &count : space.counts) {
    if (count.name != name || is_gpu(job.target)) continue;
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
  const std::string lack = space_of(job.spec.kind).autoscheduler_lack(job);
  if (!lack.empty()) throw NoSuchSchedule(name + " " + lack);
  return static_cast<int32_t>(1 + found - std::begin(kAutoschedulers));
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

Schedule resolve(const Candidate &candidate, const Job &job) {
  Schedule tuning;
  if (!candidate.is_hand()) {
    tuning.autoscheduler = autoscheduler_number(candidate.schedule, job);
    if (!candidate.parameters.empty())
      throw NoSuchSchedule(candidate.schedule + " takes no parameters");
  }
  for (const auto &[name, value] : candidate.parameters) set_parameter(name, value, job, tuning);
  return tuning;
}

std::map<std::string, int> possible_variants(const Job &job) {
  const Kind kind = job.spec.kind;
  const std::vector<int> choices = space_of(kind).variants(job);
  std::map<std::string, int> variants;
  if (is_gpu(job.target)) {
    for (const int variant : choices) variants[gpu_variant_name(kind, variant)] = variant;
    return variants;
  }
  const Level level = plan_level(job.spec, job.target).level;
  for (const int variant : choices) {
    if (level.has(variant)) variants[variant_name(kind, variant)] = variant;
  }
  return variants;
}

}  // namespace widen::tune
