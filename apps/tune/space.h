// All that the tuner knows of an operation: its shapes, its schedule's parameters and its operands.
// One that can be tuned defines a Space in its own folder, and has a line in find_space.
#pragma once

#include <functional>
#include <memory>

#include "apps/harness/problem.h"
#include "apps/harness/random.h"
#include "apps/tune/job.h"

namespace widen::tune {

// One of CallShape's.
struct Extent {
  const char *name;
  int32_t Spec::*key;  // that fixes it in a spec, if there is one
  int64_t usual;       // 0 if it must be given
  const char *help;    // of its flag, unless that is the key's
};

// A parameter that is a whole number, on a CPU.
struct Count {
  const char *name;
  int32_t Tuning::*field;
  int64_t most;  // bounds the scratch that a call can be made to ask for
};

// Seeded, and they take every step that the job's spec permits.
struct Operands {
  std::shared_ptr<harness::Problem> problem;
  // A few elements of its out, as a problem of their own. It shares their memory.
  std::function<std::unique_ptr<harness::Problem>(harness::Random &)> sample;
};

struct Space {
  virtual ~Space() = default;

  std::vector<Extent> extents;
  std::vector<Count> counts;
  // On which an autoscheduler's kernel is verified: one element, ragged edges over several blocks,
  // and whole vectors or another layout.
  std::vector<CallShape> proofs;
  bool has_any_order = false;  // whether order=any frees a kernel from that

  // With the usual layouts where `spec` leaves them open.
  virtual Spec with_layouts(Spec spec) const { return spec; }
  // With the extents that the job's pipelines take as fixed.
  virtual Spec kernel_for(const Job &job) const { return job.spec; }
  // From the job's own shape to all that are like it.
  virtual ShapeRange widened(const Job & /*job*/, ShapeRange range) const { return range; }
  // The numbers of the variants to choose from, if the job's kernel has them.
  virtual std::vector<int> variants(const Job & /*job*/) const { return {}; }
  // Sets a parameter other than the variant and the counts. False if there is none of that name.
  virtual bool set(const std::string & /*name*/, const std::string & /*value*/, const Job & /*job*/,
                   Tuning & /*tuning*/) const {
    return false;
  }
  // What to search besides the variant and the threads. Shards split the last.
  virtual std::vector<Parameter> parameters(const Job &job, const Candidate &start) const = 0;
  // What keeps an autoscheduler from the job, to follow its name. Empty if nothing does.
  virtual std::string autoscheduler_lack(const Job &job) const = 0;

  // Of the operands, with `out_bytes` for each element of the output.
  virtual double bytes(const Job &job, double out_bytes) const = 0;
  virtual Operands operands(const Job &job) const = 0;
};

const Space &gemm_space();
const Space &reduce_space();
const Space &attention_space();

// NULL if the operation has nothing to tune, for which space_of throws std::invalid_argument.
const Space *find_space(Kind kind);
const Space &space_of(Kind kind);

// From `least` by factors of `step`, up to `most` or the first that holds all of `extent`.
Values sizes(int64_t least, int64_t step, int64_t most, int64_t extent);

// Widens the first extent, which counts rows. Among few rows, more than were timed need other
// tiles.
ShapeRange with_like_rows(ShapeRange range);

// Narrows each tensor's axis to the same few neighbours. The first tensor must have its axis.
void narrow(std::initializer_list<std::pair<harness::Tensor *, int>> axes, int64_t most,
            harness::Random &random);

}  // namespace widen::tune
