#include <csv.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <utility>

#include "apps/files/stored_tensor.h"
#include "apps/widen/options.h"
#include "apps/widen/tune_options.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/view.h"

namespace widen::cli {
namespace {

using Cells = std::vector<std::string>;
using tune::Job;

constexpr size_t kMostJobs = 1000;
constexpr size_t kMostTitles = 10;  // lines before the header

// In every language, a spreadsheet's error is # and a word in capitals. Most end in ! or ?, or are
// like #N/A. The rest, and the #### of a narrow column, differ from a comment by a number beside.
bool starts_with_error(const Cells &cells) {
  const std::string &first = cells.front();
  const auto is_number = [](const std::string &text) {
    return !text.empty() && text.find_first_not_of("0123456789.,") == std::string::npos;
  };
  if (first.size() < 2 || is_number(first.substr(1, 1))) return false;
  const bool has_number = std::any_of(cells.begin() + 1, cells.end(), is_number);
  const bool is_marked = first.back() == '!' || first.back() == '?' ||
                         (first.find('/') < 4 && first.find('/') == first.rfind('/'));
  if (first.find_first_of(" abcdefghijklmnopqrstuvwxyz") != std::string::npos)
    return is_marked && has_number && first[1] != ' ';
  const auto lone = {"#NV", "#NB", "#YOK", "#SAKNAS", "#ERROR", "#GETTING_DATA"};
  return is_marked || has_number || std::find(lone.begin(), lone.end(), first) != lone.end();
}

// Takes a row off the front. It has no cells if all are empty, or if it is a comment.
Cells take_row(std::string_view &text, char separator) {
  struct Row {
    Cells cells;
    bool is_whole = false;
  } row;
  const auto add_cell = [](void *cell, size_t size, void *to) {
    static_cast<Row *>(to)->cells.emplace_back(static_cast<char *>(cell), size);
  };
  const auto end_row = [](int, void *to) { static_cast<Row *>(to)->is_whole = true; };
  csv_parser parser;
  csv_init(&parser, CSV_REPALL_NL | CSV_APPEND_NULL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser *)> held(&parser, csv_free);
  csv_set_delim(&parser, separator);
  // A comment ends with its line, even if it holds a lone quote.
  if (text.substr(std::min(text.find_first_not_of(' '), text.size()), 1) == "#")
    csv_set_quote(&parser, 0);
  for (; !row.is_whole && !text.empty(); text.remove_prefix(1))
    csv_parse(&parser, text.data(), 1, add_cell, end_row, &row);
  if (!row.is_whole) csv_parse(&parser, "\n", 1, add_cell, end_row, &row);
  if (!row.is_whole) throw std::invalid_argument("a quote is never closed");
  if (row.cells == Cells(row.cells.size())) return {};
  if (row.cells.front()[0] != '#') return row.cells;
  if (!starts_with_error(row.cells)) return {};
  throw std::invalid_argument(files::printable(row.cells.front()) +
                              " is a spreadsheet's error; mend the cell, or if the row is a "
                              "comment, put a blank after the #");
}

// The cell without its blanks, which may group a number's digits, and may be no-break spaces.
std::string compact(std::string_view cell) {
  std::string text;
  while (!cell.empty()) {
    size_t skipped = 0;
    for (const std::string_view blank : {" ", "\t", "\r", "\n", "\u00A0", "\u202F", "\xA0"}) {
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
  return is_count ? static_cast<int64_t>(number) : parse_integer(name, typed, 1, kMaxExtent);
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
  std::string_view rest;  // of the file
};

Header read_header(std::string_view text, char separator, Kind kind) {
  Header header{separator, take_row(text, separator), {}, 0, text};
  const Cells extents = tune::extent_names(kind);
  for (std::string &name : header.names) {
    std::string key = files::lower_case(name);
    for (const char joint : {'_', ' '}) std::replace(key.begin(), key.end(), joint, '-');
    key = compact(key);
    if (is_key(key, kind) || std::count(extents.begin(), extents.end(), key) != 0) {
      name = key;
      ++header.known;
    } else if (!name.empty()) {
      header.ignored.push_back(files::terminal_safe(std::exchange(name, "")));
    }
  }
  return header;
}

// The separator is the one that gives the most names.
Header best_header(std::string_view text, Kind kind) {
  Header best = read_header(text, ',', kind);
  for (const char separator : {';', '\t'}) {
    const Header header = read_header(text, separator, kind);
    if (header.known > best.known) best = header;
  }
  for (const std::string &name : best.names) {
    if (!name.empty() && std::count(best.names.begin(), best.names.end(), name) > 1)
      throw std::invalid_argument("two columns are named " + name + "; keep one");
  }
  return best;
}

Job read_row(const Cells &names, Cells cells, Job job) {
  while (cells.size() > names.size() && cells.back().empty()) cells.pop_back();
  const auto is_read = [](const std::string &name) { return !name.empty(); };
  if (cells.size() > names.size() ||
      std::any_of(names.begin() + cells.size(), names.end(), is_read)) {
    throw std::invalid_argument("it has " + std::to_string(cells.size()) + " values for " +
                                std::to_string(names.size()) + " columns");
  }
  const Cells extents = tune::extent_names(job.spec.kind);
  for (size_t at = 0; at < cells.size(); ++at) {
    const std::string value = files::terminal_safe(compact(cells[at]));
    if (value.empty() || names[at].empty()) continue;
    const auto extent = std::find(extents.begin(), extents.end(), names[at]);
    if (extent != extents.end()) {
      job.shape.extents[extent - extents.begin()] = read_extent(names[at], value);
    } else {
      set_key(job.spec, names[at], files::lower_case(value));
    }
  }
  job.spec = completed(job.spec);
  return tune::make_job(job);
}

}  // namespace

std::vector<Job> parse_shape_list(std::string_view text, const std::string &path,
                                  const Job &flags) {
  const Kind kind = flags.spec.kind;
  Header header;
  Cells titles;
  std::vector<Job> jobs;
  const char *counted = text.data();
  for (int line = 1; !text.empty();) {
    for (; counted < text.data(); ++counted)
      line += *counted == '\n' || (*counted == '\r' && counted[1] != '\n') ? 1 : 0;
    const std::string number = std::to_string(line);
    try {
      if (header.known == 0) {
        header = best_header(text, kind);
        text = header.rest;
        if (header.known == 0 && !header.names.empty()) titles.push_back(number);
        if (titles.size() > kMostTitles) break;
      } else if (const Cells cells = take_row(text, header.separator); !cells.empty()) {
        jobs.push_back(read_row(header.names, cells, flags));
      }
    } catch (const std::invalid_argument &error) {
      throw std::invalid_argument(tune::joined({path, ", line ", number, ": ", error.what()}, ""));
    }
    if (jobs.size() > kMostJobs) {
      throw std::invalid_argument(path + " lists more than " + std::to_string(kMostJobs) +
                                  " shapes; split it");
    }
  }
  if (header.known == 0 && !titles.empty()) {
    throw std::invalid_argument(path + ": its first line must name the columns, as in " +
                                tune::joined(tune::extent_names(kind), ","));
  }
  if (jobs.empty()) throw std::invalid_argument(path + " lists no shape");
  for (const auto &[what, ignored] : {std::pair("lines", titles), {"columns", header.ignored}}) {
    if (ignored.empty()) continue;
    std::cerr << "widen: warning: ignoring these " << what << " of " << path << ": "
              << tune::joined(ignored) << '\n';
  }
  return jobs;
}

}  // namespace widen::cli
