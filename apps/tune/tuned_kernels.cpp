#include "apps/tune/tuner.h"

#include <algorithm>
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
      const int64_t fixed = key != nullptr ? spec.*key : tuned.shape.extents[axis];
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

// The entries that belong to one of the specs and one of the targets. There must be some.
std::vector<Entry> entries_for(const std::string &path, const std::vector<Spec> &specs,
                               const std::vector<widen_target> &targets,
                               bool (*belongs)(const Spec &tuned, const Spec &wanted)) {
  std::set<std::string> its_specs;
  std::set<std::string> its_targets;
  std::vector<Entry> found;
  for (const Entry &entry : read_tuning_file(path)) {
    const Job &job = entry.job;
    its_specs.insert(quoted(job.spec));
    const auto is_its = [&](const Spec &spec) { return belongs(job.spec, spec); };
    if (std::none_of(specs.begin(), specs.end(), is_its)) continue;
    its_targets.insert(target_info(job.target).name);
    if (std::count(targets.begin(), targets.end(), job.target) != 0) found.push_back(entry);
  }
  if (!found.empty()) return found;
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

// Adds nothing where the default stays.
void add_winner(const std::string &path, const Entry &entry, size_t replaces,
                std::vector<TunedSpec> &tuned) {
  if (entry.winner.is_default()) return;
  try {
    tuned.push_back(entry.job.with(resolve(entry.winner, entry.job)));
    tuned.back().replaces = replaces;
    if (!entry.winner.is_hand()) require_contract(tuned.back());
  } catch (const NoSuchSchedule &missing) {
    std::cerr << "widen: warning: " << path << ": " << missing.what() << ", so " << entry.job.text()
              << " falls back to the default schedule; tune it again\n";
  }
}

bool belongs_in_library(const Spec &tuned, const Spec &kernel) {
  return quoted(generalized(tuned)) == quoted(generalized(kernel)) && covers(kernel, tuned);
}

bool is_like_call(const Spec &tuned, const Spec &call) {
  return covers(generalized(tuned), call) && tuned.order == call.order;
}

}  // namespace

std::vector<TunedSpec> tuned_for_library(const std::string &path, const std::vector<Spec> &specs,
                                         const std::vector<widen_target> &targets) {
  std::vector<TunedSpec> tuned;
  for (const Entry &entry : entries_for(path, specs, targets, belongs_in_library)) {
    for (size_t at = 0; at < specs.size(); ++at) {
      if (belongs_in_library(entry.job.spec, specs[at])) add_winner(path, entry, at, tuned);
    }
  }
  return tuned;
}

std::vector<TunedSpec> tuned_for_call(const std::string &path, const Spec &call,
                                      widen_target target) {
  std::vector<TunedSpec> tuned;
  bool covered = false;
  if (target == WIDEN_TARGET_HOST) target = best_available_target();
  const std::vector<Entry> entries = entries_for(path, {call}, {target}, is_like_call);
  for (const Entry &entry : entries) {
    if (!covers(entry.job.spec, call)) continue;
    covered = true;
    add_winner(path, entry, 0, tuned);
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
      if (space == nullptr || target == WIDEN_TARGET_REFERENCE) continue;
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
