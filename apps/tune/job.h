// One thing to tune: a spec at one shape, on one target.
#pragma once

#include <string>
#include <vector>

#include "generators/compiler/tuned_spec.h"

namespace widen::tune {

struct Job {
  Spec spec;  // a GEMM's has its layouts, and whichever extents its pipelines take as fixed
  CallShape shape;
  widen_target target;
  int32_t threads;

  TunedSpec with(const Schedule &tuning) const { return {spec, target, shape, threads, tuning}; }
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
Job make_job(const Spec &spec, CallShape shape, widen_target target, int32_t threads);

// Throws std::invalid_argument unless `text` is a whole number from 1 to `most`.
int64_t parse_count(const std::string &name, const std::string &text, int64_t most);

std::string joined(const std::vector<std::string> &words, const std::string &separator = ", ");

}  // namespace widen::tune
