#include "apps/tune/job.h"

#include <charconv>
#include <cstring>
#include <stdexcept>

#include "runtime/tables/targets.h"

namespace widen::tune {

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

const std::vector<std::string> &extent_names(Kind kind) {
  static const std::vector<std::string> of_gemm = {"m", "n", "k", "batch"};
  static const std::vector<std::string> of_reduce = {"outer", "length", "inner"};
  if (kind == kCast) throw std::invalid_argument("a cast has nothing to tune");
  return kind == kGemm ? of_gemm : of_reduce;
}

Spec with_layouts(Spec spec) {
  if (spec.a_layout == kAnyA) spec.a_layout = kRowMajorA;
  if (spec.b_layout == kAnyB) spec.b_layout = kRowMajorB;
  return spec;
}

Job make_job(const Spec &spec, CallShape shape, widen_target target, int32_t threads) {
  if (target == WIDEN_TARGET_REFERENCE)
    throw std::invalid_argument("target reference cannot be tuned, since it has no schedule");
  if (is_gpu(target)) threads = 1;  // it takes no notice of them
  const bool is_gemm = spec.kind == kGemm;
  const CallShape usual = is_gemm ? CallShape{spec.m, spec.n, spec.k, 1} : CallShape{1, 0, 1, 0};
  const std::vector<std::string> &names = extent_names(spec.kind);
  for (size_t axis = 0; axis < names.size(); ++axis) {
    if (shape.extents[axis] == 0) shape.extents[axis] = usual.extents[axis];
    if (shape.extents[axis] != 0) continue;
    throw std::invalid_argument("the shape has no " + names[axis] + "; give --" + names[axis] +
                                ", or a column of that name in --shapes");
  }
  if (!is_gemm) return {spec, shape, target, threads};
  Spec fixed = with_layouts(spec);
  fixed.m = static_cast<int32_t>(shape.extents[0]);
  fixed.n = static_cast<int32_t>(shape.extents[1]);
  fixed.k = static_cast<int32_t>(shape.extents[2]);
  return {fixed, shape, target, threads};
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
