// The rows of a CSV file, as spreadsheets save it and as people type it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace widen::files {

class CsvReader {
 public:
  // `text` must outlive the reader.
  explicit CsvReader(std::string_view text) : rest_(text) {}

  // The cells of the next row, without the blanks around them. There are none if all are empty, or
  // if the line starts with #. Throws std::invalid_argument for a quote that is never closed, and
  // for a row that starts with a spreadsheet's error, such as #REF!.
  std::vector<std::string> row(char separator);

  bool at_end() const { return rest_.empty(); }
  // Where the next row starts, counted from 1.
  int line() const { return line_; }

 private:
  bool accept(char letter);
  bool accept_line_end();
  char take();
  std::string cell(char separator);

  std::string_view rest_;
  int line_ = 1;
};

}  // namespace widen::files
