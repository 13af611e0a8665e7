#include "apps/tune/shape_list.h"

#include <algorithm>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "apps/files/file_io.h"
#include "generators/spec_parser.h"
#include "runtime/view.h"

namespace widen::tune {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kMostJobs = 1000;

// No value that counts has a blank or a quote in it, so those are dropped.
Cells split(const std::string &line) {
  Cells cells(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == ',' && !quoted) {
      cells.emplace_back();
    } else if (letter > ' ' && letter <= '~') {
      cells.back() += letter;
    }
  }
  return cells;
}

bool is_key(const std::string &name, Kind kind) {
  return std::any_of(spec_keys().begin(), spec_keys().end(),
                     [&](const SpecKey &key) { return key.name == name && key.belongs_to(kind); });
}

Cells column_names(Cells cells, Kind kind, const std::string &path) {
  const Cells &extents = extent_names(kind);
  Cells ignored;
  for (std::string &name : cells) {
    for (char &letter : name) letter = letter == '_' ? '-' : static_cast<char>(tolower(letter));
    if (!is_key(name, kind) && std::count(extents.begin(), extents.end(), name) == 0) {
      ignored.push_back(name);
    }
  }
  if (ignored.size() == cells.size()) {
    throw std::invalid_argument("the first line must name the columns, as in " +
                                joined(extents, ","));
  }
  if (!ignored.empty()) {
    std::cerr << "widen: warning: ignoring these columns of " << path << ": " << joined(ignored)
              << '\n';
  }
  return cells;
}

Job read_row(const Cells &names, const Cells &cells, Job job) {
  if (cells.size() != names.size()) {
    throw std::invalid_argument("it has " + std::to_string(cells.size()) + " values for " +
                                std::to_string(names.size()) + " columns");
  }
  const Cells &extents = extent_names(job.spec.kind);
  for (size_t at = 0; at < cells.size(); ++at) {
    if (cells[at].empty()) continue;
    const auto extent = std::find(extents.begin(), extents.end(), names[at]);
    if (extent != extents.end()) {
      job.shape.extents[extent - extents.begin()] = parse_count(names[at], cells[at], kMaxExtent);
    } else if (is_key(names[at], job.spec.kind)) {
      set_key(job.spec, names[at], cells[at]);
    }
  }
  return make_job(completed(job.spec), job.shape, job.target, job.threads);
}

}  // namespace

std::vector<Job> read_shape_list(const std::string &path, const Job &flags) {
  std::istringstream lines(std::string(files::read_file(path).view()));
  Cells names;
  std::vector<Job> jobs;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const Cells cells = split(line);
    if (cells == Cells(1) || cells[0].rfind('#', 0) == 0) continue;
    try {
      if (jobs.size() == kMostJobs) {
        throw std::invalid_argument("a list holds at most " + std::to_string(kMostJobs) +
                                    " shapes");
      }
      if (names.empty()) {
        names = column_names(cells, flags.spec.kind, path);
      } else {
        jobs.push_back(read_row(names, cells, flags));
      }
    } catch (const std::invalid_argument &error) {
      throw std::invalid_argument(path + ", line " + std::to_string(number) + ": " + error.what());
    }
  }
  if (jobs.empty()) throw std::invalid_argument(path + " lists no shape");
  return jobs;
}

}  // namespace widen::tune
