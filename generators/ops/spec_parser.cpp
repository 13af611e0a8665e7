#include "generators/ops/spec_parser.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <sstream>
#include <stdexcept>

namespace widen {
namespace {

std::vector<std::string> split(const std::string &text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// The position of `word` in `words`.
int32_t choose(const std::string &what, const std::string &word,
               const std::vector<std::string> &words) {
  const auto found = std::find(words.begin(), words.end(), word);
  if (found != words.end()) return static_cast<int32_t>(found - words.begin());
  std::string message = "unknown " + what + " '" + word + "'; use one of ";
  for (const std::string &each : words) {
    if (!each.empty()) message += each + (&each == &words.back() ? "" : ", ");
  }
  throw std::invalid_argument(message);
}

const SpecKey &find_key(Kind kind, const std::string &name) {
  std::vector<const SpecKey *> keys;
  std::vector<std::string> names;
  for (const SpecKey &key : spec_keys()) {
    if (!key.belongs_to(kind)) continue;
    keys.push_back(&key);
    names.emplace_back(key.name);
  }
  return *keys[choose(std::string(kKindNames[kind]) + " key", name, names)];
}

int32_t parse_extent(const std::string &key, const std::string &text) {
  int32_t extent = 0;
  const char *end = text.data() + text.size();
  if (std::from_chars(text.data(), end, extent).ptr == end && extent > 0) return extent;
  throw std::invalid_argument(key + " is '" + text + "'; it must be a number from 1 to " +
                              std::to_string(INT32_MAX));
}

}  // namespace

widen_type parse_type(const std::string &name) {
  std::vector<std::string> names;
  for (const TypeInfo &type : kTypes) names.emplace_back(type.name);
  return kTypes[choose("type", name, names)].type;
}

void set_key(Spec &spec, const std::string &key, const std::string &value) {
  const SpecKey &found = find_key(spec.kind, key);
  int32_t &field = spec.*found.field;
  switch (found.value) {
    case SpecKey::kType: field = parse_type(value); break;
    case SpecKey::kExtent: field = parse_extent(key, value); break;
    case SpecKey::kChoice: field = choose(key, value, split(found.choices, '|')); break;
    case SpecKey::kFlag: field = value.empty() ? 1 : choose(key, value, {"no", "yes"}); break;
  }
}

Spec completed(Spec spec) {
  widen_error error{};
  if (complete(spec, &error) != WIDEN_OK) throw std::invalid_argument(error.message);
  return spec;
}

Spec parse_spec(const std::string &text) {
  std::istringstream words(text);
  std::string word;
  words >> word;
  Spec spec;
  spec.kind =
      static_cast<Kind>(choose("kind of kernel", word, {kKindNames, kKindNames + kKindCount}));
  std::set<std::string> seen;
  while (words >> word) {
    const size_t equals = word.find('=');
    const std::string key = word.substr(0, equals);
    if (!seen.insert(key).second) throw std::invalid_argument("key '" + key + "' is given twice");
    set_key(spec, key, equals == std::string::npos ? "" : word.substr(equals + 1));
  }
  return completed(spec);
}

std::vector<widen_target> parse_targets(const std::string &list) {
  std::vector<std::string> names = {"host", "x86", "arm"};
  for (const TargetInfo &target : kTargets) names.emplace_back(target.name);
  std::set<widen_target> chosen;
  for (const std::string &name : split(list, ',')) {
    if (choose("target", name, names) == 0) chosen.insert(best_available_target());
    for (const TargetInfo &target : kTargets) {
      if (name == target.name || name == target.family) chosen.insert(target.target);
    }
  }
  std::vector<widen_target> targets;
  for (const TargetInfo &row : kTargets) {
    if (chosen.count(row.target) != 0) targets.push_back(row.target);
  }
  return targets;
}

}  // namespace widen
