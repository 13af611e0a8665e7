// Tuning files, which several runs may share. docs/tuning.md describes their JSON.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apps/tune/record.h"

namespace widen::tune {

// Both throw std::invalid_argument, which names the file, the entry and the cause.
std::vector<Entry> read_tuning_file(const std::string &path);
std::vector<Entry> parse_entries(std::string_view text, const std::string &path);

std::string entries_text(const std::vector<Entry> &entries);

// A tuning file that runs write to. It need not exist yet, and is whole at every moment.
class TuningFile {
 public:
  explicit TuningFile(std::string path);

  // Takes in what other processes have written meanwhile, which may move the entries.
  void save();
  // The same, unless the file is large and that would take over a twentieth of the time.
  void save_if_cheap();
  bool is_large() const { return known_text_.size() > 100'000; }

  std::vector<Entry> entries;

 private:
  void note_cost(double begin);

  std::string path_;
  std::string known_text_;  // the file as it was last read or written
  double next_cheap_save_ = 0;
};

}  // namespace widen::tune
