#include "apps/tune/job.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <sstream>

#include "apps/tune/space.h"
#include "generators/compiler/gpu_programs.h"
#include "runtime/tables/targets.h"

namespace widen::tune {
namespace {

void set_parameter(const std::string &name, const std::string &value, const Job &job,
                   Tuning &tuning) {
  const Space &space = space_of(job.spec.kind);
  if (space.set(name, value, job, tuning)) return;
  if (name == "variant") {
    const std::map<std::string, int> variants = possible_variants(job);
    auto found = variants.find(present_variant_name(value));
    // Its successor is only for a kernel that reads A in place.
    if (found == variants.end() && value == "shallow") found = variants.find("k-blocked-rows");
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

Spec Job::sized_spec() const {
  Spec sized = spec;
  const int64_t *length = shape.extents;
  for (const Extent &extent : space_of(spec.kind).extents) {
    if (extent.key != nullptr) sized.*extent.key = static_cast<int32_t>(*length);
    ++length;
  }
  return sized;
}

ShapeRange Job::served() const {
  const Space &space = space_of(spec.kind);
  ShapeRange range{shape, shape, shape};
  if (shape.extents[0] != 0) return space.widened(*this, range);
  std::fill_n(range.least.extents, space.extents.size(), 1);
  std::fill_n(range.most.extents, space.extents.size(), INT64_MAX);
  return range;
}

std::string Job::spec_text() const {
  Spec open = spec;
  open.m = open.n = open.k = 0;
  return widen::spec_text(open).c_str();
}

std::string Job::shape_text() const {
  std::vector<std::string> words;
  for (const std::string &name : extent_names(spec.kind)) {
    words.push_back(name + "=" + std::to_string(shape.extents[words.size()]));
  }
  return joined(words, " ");
}

std::string Job::text() const {
  return "`" + spec_text() + "` at " + shape_text() + " on " + target_info(target).name;
}

bool Job::operator==(const Job &other) const {
  return memcmp(&shape, &other.shape, sizeof(shape)) == 0 && target == other.target &&
         memcmp(&spec, &other.spec, sizeof(spec)) == 0;
}

std::vector<std::string> extent_names(Kind kind) {
  std::vector<std::string> names;
  for (const Extent &extent : space_of(kind).extents) names.emplace_back(extent.name);
  return names;
}

Job make_job(Job job) {
  if (job.target == WIDEN_TARGET_REFERENCE)
    throw std::invalid_argument("target reference cannot be tuned, since it has no schedule");
  if (is_gpu(job.target)) job.threads = 1;  // it takes no notice of them
  if (is_gpu(job.target)) job.from_memory = false;
  const Space &space = space_of(job.spec.kind);
  for (size_t axis = 0; axis < space.extents.size(); ++axis) {
    const Extent &extent = space.extents[axis];
    int64_t &length = job.shape.extents[axis];
    if (length == 0) length = extent.key != nullptr ? job.spec.*extent.key : extent.usual;
    if (length != 0) continue;
    throw std::invalid_argument(std::string("the shape has no ") + extent.name + "; give --" +
                                extent.name + ", or a column of that name in --shapes");
  }
  job.spec = space.with_layouts(job.spec);
  job.spec = space.kernel_for(job);
  return job;
}

int64_t parse_count(const std::string &name, const std::string &text, int64_t most) {
  int64_t value = 0;
  const char *end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr == end && value >= 1 && value <= most) {
    return value;
  }
  throw std::invalid_argument(name + " is '" + text + "'; it must be a whole number from 1 to " +
                              std::to_string(most));
}

std::string joined(const std::vector<std::string> &words, const std::string &separator) {
  std::string text;
  for (const std::string &word : words) text += (text.empty() ? "" : separator) + word;
  return text;
}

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
  if (!candidate.is_hand()) tuning.autoscheduler = autoscheduler_number(candidate.schedule, job);
  for (const auto &[name, value] : candidate.parameters) {
    if (candidate.is_hand()) {
      set_parameter(name, value, job, tuning);
    } else if (candidate.schedule == kSampler && name == "seed") {
      tuning.seed = static_cast<int32_t>(parse_count(name, value, INT32_MAX));
    } else {
      throw NoSuchSchedule(candidate.schedule + " has no parameter '" + name + "'");
    }
  }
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
  const TargetCode code = plan_code(job.sized_spec(), job.target);
  for (const int variant : choices) {
    if (code.has(variant)) variants[variant_name(kind, variant)] = variant;
  }
  return variants;
}

}  // namespace widen::tune
