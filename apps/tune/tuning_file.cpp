#include "apps/tune/tuning_file.h"

#include <filesystem>

#include "apps/files/file_io.h"
#include "apps/harness/timer.h"
#include "apps/tune/tuning_json.h"
#include "generators/compiler/output_files.h"

namespace widen::tune {
namespace {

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
