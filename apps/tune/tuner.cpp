#include "apps/tune/tuner.h"

#include <algorithm>
#include <iostream>
#include <set>

#include "apps/tune/report.h"
#include "apps/tune/tuning_file.h"
#include "apps/tune/worker.h"

namespace widen::tune {
namespace {

constexpr int kTrialRounds = 5;
constexpr int kFinalRounds = 61;
constexpr int kFinalists = 3;
// With less, a job would do little but compile its default.
constexpr double kLeastShare = 3;

// Those of the run's starting parameters that the job has.
Candidate start_for(const Run &run, const Job &job) {
  Candidate start;
  for (const auto &parameter : run.start.parameters) {
    try {
      resolve({kHandSchedule, {parameter}}, job);
      start.parameters.insert(parameter);
    } catch (const NoSuchSchedule &) {
      // It is for other jobs.
    }
  }
  return start;
}

// Each starting parameter must suit some job.
void check_start(const Run &run) {
  for (const auto &parameter : run.start.parameters) {
    const auto takes_it = [&](const Job &job) {
      return start_for(run, job).parameters.count(parameter.first) != 0;
    };
    if (std::none_of(run.jobs.begin(), run.jobs.end(), takes_it))
      resolve({kHandSchedule, {parameter}}, run.jobs.front());
  }
}

class JobTuner {
 public:
  // It aims to be done by `end`, and is done by `limit`.
  JobTuner(const Run &run, const Entry &fresh, TuningFile &file, double end, double limit)
      : run_(run), fresh_(fresh), file_(file), worker_(fresh.job), end_(end), limit_(limit) {}

  void tune(const Shard &shard, const std::string &place) {
    if (!worker_.start(limit_)) return;
    for (const Trial &trial : entry().trials) earlier_ = std::max(earlier_, trial.after);
    std::cerr << "tuning " << place << fresh_.job.text() << ", with " << entry().trials.size()
              << " earlier trials\n";
    // A candidate gets another chance if a shorter budget cut it off, or if it failed, as it would
    // have on a full disk.
    std::vector<Trial> &trials = entry().trials;
    const auto gets_another_chance = [&](const Trial &trial) {
      if (trial.candidate.is_sample()) return false;  // there are always others
      if (trial.outcome == Outcome::kFailed) return is_asked_for(trial.candidate);
      return trial.outcome == Outcome::kTimedOut &&
             2 * trial.measurement.seconds < std::min(patience(trial.candidate), end_ - now());
    };
    trials.erase(std::remove_if(trials.begin(), trials.end(), gets_another_chance), trials.end());
    if (entry().find({}) == nullptr)
      record({{}, Outcome::kTimed, {worker_.call_seconds(), 1, 0}, ""});

    for (size_t at = 0; at < run_.autoschedulers.size(); ++at) {
      const Candidate candidate{run_.autoschedulers[at], {}};
      if (shard.takes(at) && entry().find(candidate) == nullptr) attempt(candidate);
    }
    search(shard);
    choose_winner();
  }

 private:
  Entry &entry() { return entry_for(file_.entries, fresh_); }
  static std::string code_of(const Candidate &candidate) {
    return joined({candidate.schedule, candidate.value("tile"), candidate.value("variant"),
                   candidate.value("prefetch")});
  }

  // The hand schedule's parameters and the samples share the time evenly, while there are both.
  void search(const Shard &shard) {
    Search parameters(fresh_.job, start_for(run_, fresh_.job), shard);
    const auto affordable = [this](const Candidate &candidate) {
      return compiled_.count(code_of(candidate)) != 0 ||
             now() + worker_.start_seconds() < search_end();
    };
    const bool samples = is_asked_for({kSampler, {}}) && can_repeat({kSampler, {}}, fresh_.job);
    double lead_of_samples = 0;
    while (true) {
      std::optional<Candidate> candidate;
      if (!samples || lead_of_samples >= 0) candidate = parameters.next(entry(), affordable);
      if (!candidate && samples) candidate = next_sample(entry(), shard);
      const double begin = now();
      if (!candidate || !attempt(*candidate)) return;
      lead_of_samples += (candidate->is_sample() ? 1 : -1) * (now() - begin);
    }
  }

  bool is_asked_for(const Candidate &candidate) const {
    const std::vector<std::string> &names = run_.autoschedulers;
    return candidate.is_hand() || std::count(names.begin(), names.end(), candidate.schedule) != 0;
  }

  // Leaves time for the winner to be timed again.
  double search_end() const {
    const double rounds = 2 * worker_.call_seconds() * 12;
    return end_ - std::max(std::min((end_ - begin_) / 8, 3.0), rounds);
  }
  // How long a candidate may take before it counts as hung.
  double patience(const Candidate &candidate) const {
    const double usual = std::max(5.0, 5 * worker_.start_seconds() + 30 * worker_.call_seconds());
    return candidate.is_hand() || candidate.is_sample() ? usual : 10 * usual;
  }

  // Among the candidate's like.
  double best_speedup(const Candidate &candidate) {
    double best = 0;
    for (const Trial &trial : entry().trials) {
      // From another start, the search must be free to climb through slow candidates.
      const bool counts = run_.start.is_default() || !trial.candidate.is_default();
      if (counts && trial.candidate.schedule == candidate.schedule)
        best = std::max(best, trial.measurement.speedup);
    }
    return best;
  }

  void record(Trial trial) {
    const bool notable = trial.outcome != Outcome::kTimed ||
                         trial.measurement.speedup > best_speedup(trial.candidate);
    trial.after = earlier_ + now() - begin_;
    entry().record(trial);
    file_.save_if_cheap();
    constexpr double kQuietSeconds = 5;
    if (!notable && now() < reported_ + kQuietSeconds) return;
    reported_ = now();
    std::cerr << Text().add("%6.1f s %4zu trials  ", now() - begin_, entry().trials.size()).c_str()
              << (notable ? describe(trial)
                          : "best so far is " + describe(*ranking(entry()).front()))
              << '\n';
  }

  Trial measure(const Candidate &candidate, const Effort &effort, double deadline) {
    Trial trial = worker_.run(candidate, effort, std::min(deadline, limit_));
    if (trial.outcome == Outcome::kTimed) compiled_.insert(code_of(candidate));
    if (!worker_.is_running()) compiled_.clear();
    return trial;
  }

  // Returns false if the time for searching is up.
  bool attempt(const Candidate &candidate) {
    try {
      resolve(candidate, fresh_.job);
    } catch (const NoSuchSchedule &missing) {
      record({candidate, Outcome::kFailed, {}, missing.what()});
      return true;
    }
    if (now() >= search_end() || !worker_.start(limit_)) return false;
    const double best = best_speedup(candidate);
    const Effort effort{kTrialRounds, search_end(), 0.85 * best};
    const double deadline = std::min(now() + patience(candidate), end_);
    Trial trial = measure(candidate, effort, deadline);
    // Among many trials, the best is often just the luckiest.
    if (trial.measurement.speedup > best && now() < search_end()) {
      const Trial again = measure(candidate, effort, limit_);
      if (again.measurement.speedup < trial.measurement.speedup) trial = again;
    }
    // What the end of the budget cuts short is left for the next run.
    const bool cut_short = trial.outcome == Outcome::kTimedOut && now() >= end_ &&
                           trial.measurement.seconds < (end_ - begin_) / 2;
    if (!cut_short) record(trial);
    return !cut_short;
  }

  // The search's own figures flatter their best, so only a fresh measurement decides.
  void choose_winner() {
    std::vector<Candidate> finalists;
    for (const Trial *trial : ranking(entry())) {
      if (finalists.size() < kFinalists && trial->measurement.speedup > 1.01) {
        finalists.push_back(trial->candidate);
      }
    }
    for (const Candidate &finalist : finalists) {
      if (&finalist != &finalists.front() && now() >= end_) break;
      if (!worker_.start(limit_)) return;
      const double until = std::min(std::max(end_, now() + 1), (now() + limit_) / 2);
      Trial trial = measure(finalist, {kFinalRounds, until, 0}, limit_);
      if (trial.outcome == Outcome::kTimedOut) return;
      trial.after = entry().find(finalist)->after;
      entry().record(trial);
      const bool defends = finalist.text() == entry().winner.text();
      if (trial.measurement.beats_default()) {
        const Measurement held = entry().measurement.value_or(Measurement{});
        if (defends || trial.measurement.speedup > held.speedup) crown(finalist, trial.measurement);
        return file_.save_if_cheap();
      }
      if (defends) entry().measurement.reset();
    }
    if (!entry().measurement) crown({}, {worker_.call_seconds(), 1, 0});
    file_.save_if_cheap();
  }

  void crown(const Candidate &winner, const Measurement &measured) {
    entry().winner = winner;
    entry().measurement = measured;
  }

  const Run &run_;
  const Entry &fresh_;
  TuningFile &file_;
  Worker worker_;
  const double begin_ = now(), end_, limit_;
  double earlier_ = 0;  // seconds of other runs
  double reported_ = now();
  std::set<std::string> compiled_ = {code_of({})};  // in the running worker
};

}  // namespace

std::vector<Entry> tune(const Run &run) {
  const double begin = now();
  TuningFile file(run.path);
  // Reading a large file, and the last save, which takes no longer, come out of the slack first.
  const double reading = now() - begin;
  const double limit = begin + run.budget + run.budget / 20 + 2 - reading;
  const double end = std::min(now() + run.budget, limit - 0.5);
  // Shards take whole jobs if there are enough, and otherwise part of each.
  const bool splits_jobs = static_cast<int64_t>(run.jobs.size()) >= run.shard.count;
  const widen_target target = run.jobs.at(0).target;
  const std::string processor = is_gpu(target) ? gpu_name(target) : cpu_name();
  check_start(run);
  std::vector<Entry> own;
  for (size_t at = 0; at < run.jobs.size(); ++at) {
    require_room(run.jobs[at]);
    if (!splits_jobs || run.shard.takes(at)) entry_for(own, {run.jobs[at], processor, {}, {}, {}});
  }
  // Jobs that no run has finished come first, and have the budget to themselves.
  std::vector<Entry> waiting;
  std::copy_if(own.begin(), own.end(), std::back_inserter(waiting),
               [&](const Entry &fresh) { return !entry_for(file.entries, fresh).measurement; });
  if (waiting.empty()) waiting = own;

  try {
    for (size_t at = 0; at < waiting.size() && (at == 0 || now() < end); ++at) {
      const double share = std::max((end - now()) / (waiting.size() - at), kLeastShare);
      Text place;
      if (waiting.size() > 1) place.add("%zu of %zu, ", at + 1, waiting.size());
      JobTuner(run, waiting[at], file, std::min(now() + share, end), limit)
          .tune(splits_jobs ? Shard{} : run.shard, place.c_str());
    }
  } catch (const Interrupted &) {
    file.save();
    throw;
  } catch (...) {
    if (file.is_large()) file.save();
    throw;
  }
  file.save();
  for (Entry &entry : own) entry = entry_for(file.entries, entry);
  return own;
}

}  // namespace widen::tune
