#include "apps/tune/report.h"

namespace widen::tune {

std::string time_text(double seconds) {
  const bool is_long = seconds >= 1e-3;
  return Text().add("%.4g %s", seconds * (is_long ? 1e3 : 1e6), is_long ? "ms" : "us").c_str();
}

std::string describe(const Trial &trial) {
  const std::string name = trial.candidate.text() + ": ";
  if (trial.outcome != Outcome::kTimed) {
    return name + kOutcomeNames[static_cast<int>(trial.outcome)] + ": " +
           trial.message.substr(0, trial.message.find('\n'));
  }
  Text speed;
  if (!trial.candidate.is_default())
    speed.add(", %.3f times the default's speed", trial.measurement.speedup);
  return name + time_text(trial.measurement.seconds) + speed.c_str();
}

std::string describe(const Entry &entry, const std::vector<std::string> &autoschedulers) {
  std::string text =
      entry.job.text() + ", after " + std::to_string(entry.trials.size()) + " trials\n";
  for (const std::string &name : autoschedulers) {
    const Trial *trial = entry.best_of(name);
    text += "  " + (trial != nullptr ? describe(*trial) : name + ": not tried") + "\n";
  }
  if (!entry.measurement)
    return text + "  the budget ran out, so the default stays; the same command resumes\n";
  text += "  keeps " + describe({entry.winner, Outcome::kTimed, *entry.measurement, ""});
  if (!entry.winner.is_default())
    text += Text().add(" (noise %.3f)", entry.measurement->noise).c_str();
  return text + "\n";
}

}  // namespace widen::tune
