#include "apps/tune/tuning_file.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "apps/files/file_io.h"
#include "apps/harness/timer.h"
#include "generators/compiler/output_files.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/thread_pool.h"
#include "runtime/core/view.h"

namespace widen::tune {
namespace {

using nlohmann::json;

constexpr const char *kFormat = "widen-tuning";
constexpr int kVersion = 1;

const json &member(const json &object, const std::string &name,
                   bool (json::*has_type)() const noexcept, const char *type) {
  if (!object.contains(name)) throw std::invalid_argument("\"" + name + "\" is missing");
  if ((object[name].*has_type)()) return object[name];
  throw std::invalid_argument("\"" + name + "\" must be " + type);
}

std::string text_of(const json &object, const std::string &name) {
  return member(object, name, &json::is_string, "a string");
}

int64_t count_of(const json &object, const std::string &name, int64_t most) {
  return parse_count(name, member(object, name, &json::is_number, "a number").dump(), most);
}

double number_of(const json &object, const std::string &name) {
  const double value = member(object, name, &json::is_number, "a number");
  if (value < 0) throw std::invalid_argument("\"" + name + "\" must not be negative");
  return value;
}

Measurement read_measurement(const json &object) {
  return {number_of(object, "seconds"), number_of(object, "speedup"), number_of(object, "noise")};
}

Candidate read_candidate(const json &object) {
  Candidate candidate{text_of(object, "schedule"), {}};
  for (const auto &item : member(object, "parameters", &json::is_object, "an object").items()) {
    const json &value = item.value();
    if (!value.is_string() && !value.is_number()) {
      throw std::invalid_argument("parameter " + item.key() + " must be a number or a string");
    }
    candidate.parameters[item.key()] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return candidate;
}

Trial read_trial(const json &object) {
  const std::string outcome = text_of(object, "outcome");
  const auto *found = std::find(std::begin(kOutcomeNames), std::end(kOutcomeNames), outcome);
  if (found == std::end(kOutcomeNames)) {
    throw std::invalid_argument("a trial has the unknown outcome '" + outcome + "'");
  }
  return {read_candidate(object), static_cast<Outcome>(found - std::begin(kOutcomeNames)),
          read_measurement(object), object.contains("message") ? text_of(object, "message") : "",
          object.contains("after") ? number_of(object, "after") : 0};
}

Job read_job(const json &object) {
  const Spec spec = parse_spec(text_of(object, "spec"));
  CallShape shape{};
  int64_t *extent = shape.extents;
  for (const std::string &name : extent_names(spec.kind)) {
    *extent++ = count_of(member(object, "shape", &json::is_object, "an object"), name, kMaxExtent);
  }
  const std::string name = text_of(object, "target");
  const widen_target target = parse_targets(name).back();
  if (name != target_info(target).name) {
    throw std::invalid_argument("target is '" + name +
                                "', which is not the name of one instruction set");
  }
  const bool from_memory =
      object.contains("from_memory") &&
      member(object, "from_memory", &json::is_boolean, "true or false").get<bool>();
  return make_job({spec, shape, target,
                   static_cast<int32_t>(count_of(object, "threads", kMaxThreads)), from_memory});
}

Entry read_entry(const json &object) {
  Entry entry{read_job(object), text_of(object, "cpu"), read_candidate(object), {}, {}};
  if (object.contains("measurement")) entry.measurement = read_measurement(object["measurement"]);
  if (object.contains("trials")) {
    for (const json &trial : member(object, "trials", &json::is_array, "a list")) {
      entry.trials.push_back(read_trial(trial));
    }
  }
  try {
    resolve(entry.winner, entry.job);
  } catch (const NoSuchSchedule &) {
    // Whoever uses the entry warns of that.
  }
  return entry;
}

json as_json(const Measurement &measured) {
  return {{"seconds", measured.seconds}, {"speedup", measured.speedup}, {"noise", measured.noise}};
}

json as_json(const Candidate &candidate) {
  json parameters = json::object();
  for (const auto &[name, value] : candidate.parameters) {
    const json number = json::parse(value, nullptr, false);
    parameters[name] = number.is_number() && number.dump() == value ? number : json(value);
  }
  return {{"schedule", candidate.schedule}, {"parameters", parameters}};
}

json as_json(const Entry &entry) {
  const Job &job = entry.job;
  json object = as_json(entry.winner);
  object.update({{"spec", job.spec_text()},
                 {"target", target_info(job.target).name},
                 {"cpu", entry.cpu},
                 {"threads", job.threads},
                 {"trials", json::array()}});
  const int64_t *extent = job.shape.extents;
  for (const std::string &name : extent_names(job.spec.kind)) object["shape"][name] = *extent++;
  if (job.from_memory) object["from_memory"] = true;
  if (entry.measurement) object["measurement"] = as_json(*entry.measurement);
  for (const Trial &trial : entry.trials) {
    json &fields = object["trials"].emplace_back(as_json(trial.candidate));
    fields.update(as_json(trial.measurement));
    fields["outcome"] = kOutcomeNames[static_cast<int>(trial.outcome)];
    if (!trial.message.empty()) fields["message"] = trial.message;
    if (trial.after != 0) fields["after"] = trial.after;
  }
  return object;
}

using harness::now;

std::string text_if_any(const std::string &path) {
  std::error_code unknown;
  if (!std::filesystem::exists(path, unknown)) return "";
  if (!std::filesystem::is_regular_file(path)) {
    throw std::invalid_argument(path + " is not a plain file, which a tuning file must be");
  }
  return files::read_text(path);
}

}  // namespace

std::vector<Entry> parse_entries(std::string_view text, const std::string &path) {
  std::string place = path + " is no tuning file";
  try {
    const json file = json::parse(text);
    if (text_of(file, "format") != kFormat) {
      throw std::invalid_argument(std::string("its format is not ") + kFormat);
    }
    place = path;
    const int64_t version = count_of(file, "version", INT32_MAX);
    if (version > kVersion) {
      throw std::invalid_argument("its version is " + std::to_string(version) +
                                  ", and this release reads up to " + std::to_string(kVersion) +
                                  "; use a newer Widen, or tune again");
    }
    std::vector<Entry> entries;
    int number = 0;
    for (const json &entry : member(file, "entries", &json::is_array, "a list")) {
      place = path + ", entry " + std::to_string(++number);
      merge_entries(entries, {read_entry(entry)});
    }
    return entries;
  } catch (const json::exception &error) {
    const std::string cause = error.what();
    throw std::invalid_argument(path + " is not valid JSON:" + cause.substr(cause.find(']') + 1));
  } catch (const std::invalid_argument &error) {
    throw std::invalid_argument(place + ": " + error.what());
  }
}

std::string entries_text(const std::vector<Entry> &entries) {
  json file = {{"format", kFormat}, {"version", kVersion}, {"entries", json::array()}};
  for (const Entry &entry : entries) file["entries"].push_back(as_json(entry));
  return file.dump(1, ' ', false, json::error_handler_t::replace) + "\n";
}

std::vector<Entry> read_tuning_file(const std::string &path) {
  return parse_entries(files::read_text(path), path);
}

TuningFile::TuningFile(std::string path) : path_(std::move(path)) {
  const double begin = now();
  known_text_ = text_if_any(path_);
  // Each save is the whole file, so an open descriptor must not be appended to.
  if (std::filesystem::exists(path_) && !would_replace(path_))
    path_ = std::filesystem::canonical(path_);
  if (!known_text_.empty()) entries = parse_entries(known_text_, path_);
  note_cost(begin);
}

void TuningFile::note_cost(double begin) {
  if (is_large()) next_cheap_save_ = now() + 20 * (now() - begin);
}

void TuningFile::save_if_cheap() {
  if (now() >= next_cheap_save_) save();
}

void TuningFile::save() {
  const double begin = now();
  const auto lock = files::lock_beside(path_);
  const std::string found = text_if_any(path_);
  if (!found.empty() && found != known_text_) merge_entries(entries, parse_entries(found, path_));
  known_text_ = entries_text(entries);
  replace_files({{path_, {known_text_}}});
  note_cost(begin);
}

}  // namespace widen::tune
