#include "apps/tune/job.h"

#include <charconv>
#include <cstring>
#include <stdexcept>

#include "apps/tune/space.h"
#include "runtime/tables/targets.h"

namespace widen::tune {

Spec Job::sized_spec() const {
  Spec sized = spec;
  const int64_t *length = shape.extents;
  for (const Extent &extent : space_of(spec.kind).extents) {
    if (extent.key != nullptr) sized.*extent.key = static_cast<int32_t>(*length);
    ++length;
  }
  return sized;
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

Job make_job(const Spec &spec, CallShape shape, widen_target target, int32_t threads) {
  if (target == WIDEN_TARGET_REFERENCE)
    throw std::invalid_argument("target reference cannot be tuned, since it has no schedule");
  if (is_gpu(target)) threads = 1;  // it takes no notice of them
  const Space &space = space_of(spec.kind);
  for (size_t axis = 0; axis < space.extents.size(); ++axis) {
    const Extent &extent = space.extents[axis];
    int64_t &length = shape.extents[axis];
    if (length == 0) length = extent.key != nullptr ? spec.*extent.key : extent.usual;
    if (length != 0) continue;
    throw std::invalid_argument(std::string("the shape has no ") + extent.name + "; give --" +
                                extent.name + ", or a column of that name in --shapes");
  }
  Job job{space.with_layouts(spec), shape, target, threads};
  job.spec = job.sized_spec();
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

}  // namespace widen::tune
