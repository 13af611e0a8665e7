#include "apps/tune/tuning_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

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

Measurement read_measurement(const json &object) {
  const auto number = [&](const std::string &name) {
    const double value = member(object, name, &json::is_number, "a number");
    if (value < 0) throw std::invalid_argument("\"" + name + "\" must not be negative");
    // Rounding one of the largest doubles to a few digits would write what cannot be read.
    if (value > 1e300) throw std::invalid_argument("\"" + name + "\" is too large");
    return value;
  };
  return {number("seconds"), number("speedup"), number("noise")};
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
          read_measurement(object), object.contains("message") ? text_of(object, "message") : ""};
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
    throw std::invalid_argument("target is '" + name + "', which is not the name of one level");
  }
  return make_job(spec, shape, target, count_of(object, "threads", kMaxThreads));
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

// The library would spread each trial over a dozen lines, so it writes only the strings.
std::string in_quotes(const std::string &text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string field(const std::string &name, const std::string &value) {
  return in_quotes(name) + ": " + value;
}

std::string braced(const std::vector<std::string> &fields) {
  return "{" + joined(fields) + "}";
}

// One item on each line.
std::string block(const char *brackets, const std::vector<std::string> &items, int depth) {
  if (items.empty()) return brackets;
  const std::string outer = "\n" + std::string(2 * depth, ' ');
  return brackets[0] + outer + "  " + joined(items, "," + outer + "  ") + outer + brackets[1];
}

void add_candidate(const Candidate &candidate, std::vector<std::string> &fields) {
  std::vector<std::string> parameters;
  for (const auto &[name, value] : candidate.parameters) {
    const bool is_count = !value.empty() && value[0] != '0' && value.size() < 19 &&
                          value.find_first_not_of("0123456789") == std::string::npos;
    parameters.push_back(field(name, is_count ? value : in_quotes(value)));
  }
  fields.push_back(field("schedule", in_quotes(candidate.schedule)));
  fields.push_back(field("parameters", braced(parameters)));
}

std::string measurement_fields(const Measurement &measured) {
  return Text()
      .add(R"("seconds": %.4g, "speedup": %.4g, "noise": %.2g)", measured.seconds, measured.speedup,
           measured.noise)
      .c_str();
}

std::string trial_text(const Trial &trial) {
  std::vector<std::string> fields;
  add_candidate(trial.candidate, fields);
  fields.push_back(field("outcome", in_quotes(kOutcomeNames[static_cast<int>(trial.outcome)])));
  fields.push_back(measurement_fields(trial.measurement));
  if (!trial.message.empty()) fields.push_back(field("message", in_quotes(trial.message)));
  return braced(fields);
}

std::string entry_text(const Entry &entry) {
  const Job &job = entry.job;
  std::vector<std::string> extents;
  for (const std::string &name : extent_names(job.spec.kind)) {
    extents.push_back(field(name, std::to_string(job.shape.extents[extents.size()])));
  }
  std::vector<std::string> fields = {
      field("spec", in_quotes(job.spec_text())), field("shape", braced(extents)),
      field("target", in_quotes(target_info(job.target).name)), field("cpu", in_quotes(entry.cpu)),
      field("threads", std::to_string(job.threads))};
  add_candidate(entry.winner, fields);
  if (entry.measurement) {
    fields.push_back(field("measurement", braced({measurement_fields(*entry.measurement)})));
  }
  std::vector<std::string> trials(entry.trials.size());
  std::transform(entry.trials.begin(), entry.trials.end(), trials.begin(), trial_text);
  fields.push_back(field("trials", block("[]", trials, 3)));
  return block("{}", fields, 2);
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
  std::vector<std::string> texts(entries.size());
  std::transform(entries.begin(), entries.end(), texts.begin(), entry_text);
  const std::vector<std::string> fields = {field("format", in_quotes(kFormat)),
                                           field("version", std::to_string(kVersion)),
                                           field("entries", block("[]", texts, 1))};
  return block("{}", fields, 0) + "\n";
}

}  // namespace widen::tune
