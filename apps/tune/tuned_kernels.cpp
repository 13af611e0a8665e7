#include "apps/tune/tuner.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <set>

#include "apps/tune/testbed.h"
#include "apps/tune/tuning_file.h"

namespace widen::tune {
namespace {

std::string quoted(const Spec &spec) {
  return std::string("`") + spec_text(spec).c_str() + "`";
}

// Nothing binds an autoscheduler to the contract's order, so each of its kernels is run first.
void require_contract(const TunedSpec &tuned) {
  const Spec &spec = tuned.spec;
  const std::string kernel = std::string("the kernel of ") +
                             kAutoschedulers[tuned.tuning.autoscheduler - 1] + " for " +
                             quoted(spec) + " on " + target_info(tuned.target).name;
  const Space &space = space_of(spec.kind);
  const bool any_order = spec.order == WIDEN_ORDER_ANY;
  const char *cure =
      space.has_any_order && !any_order ? "it needs --order any" : "choose another schedule";
  if (!is_available(tuned.target)) {
    if (any_order) return;
    throw std::invalid_argument(kernel + " cannot be verified on this machine; " + cure);
  }
  std::set<std::string> done;
  for (CallShape shape : space.proofs) {
    for (size_t axis = 0; axis < space.extents.size(); ++axis) {
      const auto key = space.extents[axis].key;
      const int64_t fixed = key != nullptr ? spec.*key : tuned.shapes.usual.extents[axis];
      if (fixed != 0) shape.extents[axis] = fixed;
    }
    const Job job{spec, shape, tuned.target, 2};
    if (!done.insert(job.text()).second) continue;
    const std::string fault = Testbed(job).check(tuned.tuning);
    if (fault.empty()) continue;
    throw std::invalid_argument(
        joined({kernel, " changes the result at ", job.shape_text(), ": ", fault, "; ", cure}, ""));
  }
}

// They differ at most in their shapes, layouts and epilogues.
bool has_same_sum(const Spec &tuned, const Spec &kernel) {
  const auto agrees = [&](const SpecKey &key) {
    return key.match != SpecKey::kEqual || key.field == &Spec::out ||
           key.field == &Spec::activation || tuned.*key.field == kernel.*key.field;
  };
  return tuned.kind == kernel.kind && std::all_of(spec_keys().begin(), spec_keys().end(), agrees) &&
         (tuned.order == WIDEN_ORDER_FIXED || kernel.order == WIDEN_ORDER_ANY);
}

// Whether some call could have both the job's shapes and layouts, and the kernel's.
bool shares_calls(const Job &job, const Spec &kernel) {
  const Spec sized = job.sized_spec();
  const ShapeRange served = job.served();
  const auto agrees = [&](int32_t Spec::*key) {
    const bool is_either =
        kernel.*key == kEitherLayout && (key == &Spec::a_layout || sized.*key != kPackedB);
    return kernel.*key == 0 || kernel.*key == sized.*key || is_either;
  };
  return has_same_sum(job.spec, kernel) && agrees(&Spec::n) && agrees(&Spec::k) &&
         agrees(&Spec::a_layout) && agrees(&Spec::b_layout) &&
         (kernel.m == 0 ||
          (kernel.m >= served.least.extents[0] && kernel.m <= served.most.extents[0]));
}

// The entries that belong to one of the specs and one of the targets.
std::vector<Entry> entries_for(const TuningSource &source, const std::vector<Spec> &specs,
                               const std::vector<widen_target> &targets) {
  const std::string &path = source.path;
  std::set<std::string> its_specs;
  std::set<std::string> its_targets;
  std::vector<Entry> found;
  for (const Entry &entry : read_tuning_file(path)) {
    const Job &job = entry.job;
    its_specs.insert(quoted(job.sized_spec()));
    const auto is_its = [&](const Spec &spec) { return shares_calls(job, spec); };
    if (std::none_of(specs.begin(), specs.end(), is_its)) continue;
    its_targets.insert(target_info(job.target).name);
    if (std::count(targets.begin(), targets.end(), job.target) != 0) found.push_back(entry);
  }
  if (!found.empty() || (source.is_shared && its_targets.empty())) return found;
  if (its_specs.empty()) throw std::invalid_argument(path + " has no entries");
  const std::set<std::string> &has = its_targets.empty() ? its_specs : its_targets;
  std::vector<std::string> wanted(targets.size());
  for (size_t at = 0; at < targets.size(); ++at) wanted[at] = target_info(targets[at]).name;
  if (its_targets.empty()) wanted = {quoted(specs.front())};
  throw std::invalid_argument(path + " was made for another " +
                              (its_targets.empty() ? "spec" : "target") + ": for " + *has.begin() +
                              (has.size() > 1 ? " and others" : "") + ", and not for " +
                              joined(wanted) + "; make one with `widen tune`");
}

// Where two entries differ along one axis, each keeps the shapes that are nearer to its own.
void give_way(ShapeRange &own, const ShapeRange &other) {
  const int64_t *usual = own.usual.extents;
  const int64_t axis = std::mismatch(usual, usual + kShapeRank, other.usual.extents).first - usual;
  if (axis == kShapeRank ||
      !std::equal(usual + axis + 1, usual + kShapeRank, other.usual.extents + axis + 1))
    return;
  const auto middle = static_cast<int64_t>(std::sqrt(usual[axis] * other.usual.extents[axis]));
  int64_t &least = own.least.extents[axis];
  int64_t &most = own.most.extents[axis];
  if (usual[axis] < other.usual.extents[axis]) {
    most = std::min(most, std::max(middle, other.least.extents[axis] - 1));
  } else {
    least = std::max(least, std::min(middle, other.most.extents[axis]) + 1);
  }
}

ShapeRange shapes_left_to(const Job &job, const std::vector<Entry> &entries) {
  ShapeRange range = job.served();
  for (const Entry &entry : entries) {
    const Job &other = entry.job;
    if (other.target == job.target && has_same_sum(other.spec, job.spec) &&
        other.spec.a_layout == job.spec.a_layout && other.spec.b_layout == job.spec.b_layout)
      give_way(range, other.served());
  }
  return range;
}

// Adds `kernel` with the entry's schedule, unless the default stays.
void add_winner(const std::string &path, const std::vector<Entry> &entries, const Entry &entry,
                const Spec &kernel, size_t replaces, std::vector<TunedSpec> &tuned) {
  if (entry.winner.is_default()) return;
  Job job = entry.job;
  job.spec = kernel;
  for (int32_t Spec::*key : {&Spec::m, &Spec::n, &Spec::k, &Spec::a_layout, &Spec::b_layout}) {
    if (entry.job.spec.*key != 0) job.spec.*key = entry.job.spec.*key;
  }
  // An autoscheduler's kernel has one order, and the hand schedule has both.
  if (!entry.winner.is_hand()) job.spec.order = entry.job.spec.order;
  try {
    tuned.push_back(job.with(resolve(entry.winner, job)));
    tuned.back().shapes = shapes_left_to(job, entries);
    tuned.back().replaces = replaces;
    if (!entry.winner.is_hand()) require_contract(tuned.back());
  } catch (const NoSuchSchedule &missing) {
    std::cerr << "widen: warning: " << path << ": " << missing.what() << ", so " << job.text()
              << " falls back to the default schedule; tune it again\n";
  }
}

}  // namespace

std::vector<TunedSpec> tuned_for_library(const TuningSource &source, const std::vector<Spec> &specs,
                                         const std::vector<widen_target> &targets) {
  std::vector<TunedSpec> tuned;
  const std::vector<Entry> entries = entries_for(source, specs, targets);
  for (const Entry &entry : entries) {
    for (size_t at = 0; at < specs.size(); ++at) {
      if (shares_calls(entry.job, specs[at]))
        add_winner(source.path, entries, entry, specs[at], at, tuned);
    }
  }
  return tuned;
}

std::vector<TunedSpec> tuned_for_call(const std::string &path, const Spec &call,
                                      widen_target target) {
  std::vector<TunedSpec> tuned;
  bool covered = false;
  if (target == WIDEN_TARGET_HOST) target = best_available_target();
  const std::vector<Entry> entries = entries_for({path}, {generalized(call)}, {target});
  for (const Entry &entry : entries) {
    if (!shares_calls(entry.job, call)) continue;
    covered = true;
    add_winner(path, entries, entry, generalized(call), 0, tuned);
  }
  if (!covered) {
    std::cerr << "widen: warning: " << path << " has no entry with the shape and layouts of `"
              << spec_text(call).c_str() << "`, so the default schedule runs\n";
  }
  return tuned;
}

std::vector<TunedSpec> autoscheduled(const std::string &name, const std::vector<Spec> &specs,
                                     const std::vector<widen_target> &targets) {
  std::vector<TunedSpec> tuned;
  for (size_t at = 0; at < specs.size(); ++at) {
    for (const widen_target target : targets) {
      const Space *space = find_space(specs[at].kind);
      if (space == nullptr || space->proofs.empty() || target == WIDEN_TARGET_REFERENCE) continue;
      // With no order=any to fall back on, a kernel must be verified.
      if (!space->has_any_order && (is_gpu(target) || !is_available(target))) continue;
      const Job job{space->with_layouts(specs[at]), {}, target, 0};
      tuned.push_back(job.with(resolve({name, {}}, job)));
      tuned.back().replaces = at;
      if (tuned.back().tuning.autoscheduler != 0) require_contract(tuned.back());
    }
  }
  if (tuned.empty())
    throw std::invalid_argument(
        "--autoscheduler needs a GEMM and an x86 or arm target, or a reduction and one that runs "
        "here");
  return tuned;
}

}  // namespace widen::tune
