#include "apps/tune/shape_list.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <set>
#include <stdexcept>
#include <utility>

#include "apps/files/csv.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/view.h"

namespace widen::tune {
namespace {

using Cells = std::vector<std::string>;
using files::CsvReader;

constexpr size_t kMostJobs = 1000;
constexpr size_t kMostTitles = 10;  // lines before the header

// The cell without its blanks, which may group a number's digits, and may be no-break spaces.
std::string compact(std::string_view cell) {
  std::string text;
  while (!cell.empty()) {
    size_t skipped = 0;
    for (const std::string_view blank : {" ", "\u00A0", "\u202F", "\xA0"}) {
      if (cell.substr(0, blank.size()) == blank) skipped = blank.size();
    }
    if (skipped == 0) text += cell.front();
    cell.remove_prefix(std::max<size_t>(skipped, 1));
  }
  return text;
}

// A column with gaps is often saved as floats, and a narrow one with exponents.
int64_t read_extent(const std::string &name, std::string value) {
  const std::string typed = value;
  std::replace(value.begin(), value.end(), ',', '.');
  const size_t point = value.find('.');
  // 1.000 and 1,000 could be 1 or 1000.
  if (point != std::string::npos && point + 4 == value.size() &&
      value.find_first_of("eE") == std::string::npos)
    throw std::invalid_argument(name + " is '" + typed + "'; write it with digits alone");
  double number = 0;
  const char *end = value.data() + value.size();
  const bool is_count = std::from_chars(value.data(), end, number).ptr == end && number >= 1 &&
                        number <= kMaxExtent && number == std::trunc(number);
  return is_count ? static_cast<int64_t>(number) : parse_count(name, typed, kMaxExtent);
}

bool is_key(const std::string &name, Kind kind) {
  return std::any_of(spec_keys().begin(), spec_keys().end(),
                     [&](const SpecKey &key) { return key.name == name && key.belongs_to(kind); });
}

struct Header {
  char separator = ',';
  Cells names;  // empty for a column that is ignored
  Cells ignored;
  size_t known = 0;
};

Header read_header(CsvReader &lines, char separator, Kind kind) {
  Header header{separator, lines.row(separator), {}, 0};
  const Cells extents = extent_names(kind);
  for (std::string &name : header.names) {
    std::string key = name;
    for (char &letter : key) {
      if (letter == '_' || letter == ' ') letter = '-';
      if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    key = compact(key);
    if (is_key(key, kind) || std::count(extents.begin(), extents.end(), key) != 0) {
      name = key;
      ++header.known;
    } else if (!name.empty()) {
      header.ignored.push_back(std::exchange(name, ""));
    }
  }
  return header;
}

// The separator is the one that gives the most names.
Header best_header(CsvReader &lines, Kind kind) {
  const CsvReader start = lines;
  Header best = read_header(lines, ',', kind);
  for (const char separator : {';', '\t'}) {
    CsvReader again = start;
    Header header = read_header(again, separator, kind);
    if (header.known <= best.known) continue;
    best = std::move(header);
    lines = again;
  }
  return best;
}

void require_distinct(const Cells &names) {
  std::set<std::string> seen;
  for (const std::string &name : names) {
    if (name.empty() || seen.insert(name).second) continue;
    throw std::invalid_argument("two columns are named " + name + "; keep one");
  }
}

Job read_row(const Cells &names, Cells cells, Job job) {
  while (cells.size() > names.size() && cells.back().empty()) cells.pop_back();
  const auto is_read = [](const std::string &name) { return !name.empty(); };
  if (cells.size() > names.size() ||
      std::any_of(names.begin() + cells.size(), names.end(), is_read)) {
    throw std::invalid_argument("it has " + std::to_string(cells.size()) + " values for " +
                                std::to_string(names.size()) + " columns");
  }
  const Cells extents = extent_names(job.spec.kind);
  for (size_t at = 0; at < cells.size(); ++at) {
    const std::string value = compact(cells[at]);
    if (value.empty() || names[at].empty()) continue;
    const auto extent = std::find(extents.begin(), extents.end(), names[at]);
    if (extent != extents.end()) {
      job.shape.extents[extent - extents.begin()] = read_extent(names[at], value);
    } else {
      set_key(job.spec, names[at], value);
    }
  }
  return make_job(completed(job.spec), job.shape, job.target, job.threads);
}

}  // namespace

std::vector<Job> parse_shape_list(std::string_view text, const std::string &path,
                                  const Job &flags) {
  const Kind kind = flags.spec.kind;
  CsvReader lines(text);
  Header header;
  Cells titles;
  std::vector<Job> jobs;
  while (!lines.at_end()) {
    const std::string number = std::to_string(lines.line());
    try {
      if (header.known == 0) {
        header = best_header(lines, kind);
        require_distinct(header.names);
        if (header.known == 0 && !header.names.empty()) titles.push_back(number);
        if (titles.size() > kMostTitles) break;
      } else if (const Cells cells = lines.row(header.separator); !cells.empty()) {
        jobs.push_back(read_row(header.names, cells, flags));
      }
    } catch (const std::invalid_argument &error) {
      throw std::invalid_argument(joined({path, ", line ", number, ": ", error.what()}, ""));
    }
    if (jobs.size() > kMostJobs) {
      throw std::invalid_argument(path + " lists more than " + std::to_string(kMostJobs) +
                                  " shapes; split it");
    }
  }
  if (header.known == 0 && !titles.empty()) {
    throw std::invalid_argument(path + ": its first line must name the columns, as in " +
                                joined(extent_names(kind), ","));
  }
  if (jobs.empty()) throw std::invalid_argument(path + " lists no shape");
  for (const auto &[what, ignored] : {std::pair("lines", titles), {"columns", header.ignored}}) {
    if (ignored.empty()) continue;
    std::cerr << "widen: warning: ignoring these " << what << " of " << path << ": "
              << joined(ignored) << '\n';
  }
  return jobs;
}

}  // namespace widen::tune
