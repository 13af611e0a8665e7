#include "apps/files/csv.h"

#include <algorithm>
#include <stdexcept>

namespace widen::files {

bool CsvReader::accept(char letter) {
  if (at_end() || rest_.front() != letter) return false;
  rest_.remove_prefix(1);
  return true;
}

bool CsvReader::accept_line_end() {
  const bool returned = accept('\r');
  const bool found = accept('\n') || returned;
  line_ += found ? 1 : 0;
  return found;
}

// A control character reads as a blank, so that messages can show any cell.
char CsvReader::take() {
  if (accept_line_end()) return ' ';
  const char letter = rest_.front();
  rest_.remove_prefix(1);
  return static_cast<unsigned char>(letter) < ' ' || letter == '\x7F' ? ' ' : letter;
}

std::string CsvReader::cell(char separator) {
  std::string text;
  while (accept(' ')) {
  }
  // Only a cell's first quote opens a quotation, in which two stand for one.
  for (bool quoted = accept('"'); quoted;) {
    if (at_end()) throw std::invalid_argument("a quote is never closed");
    quoted = !accept('"') || (!at_end() && rest_.front() == '"');
    if (quoted) text += take();
  }
  const char ends[] = {separator, '\r', '\n'};
  while (!at_end() && std::count(std::begin(ends), std::end(ends), rest_.front()) == 0) {
    text += take();
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

std::vector<std::string> CsvReader::row(char separator) {
  std::vector<std::string> cells;
  CsvReader comment = *this;
  while (comment.accept(' ')) {
  }
  if (comment.accept('#')) {
    rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
  }
  do {
    cells.push_back(cell(separator));
  } while (accept(separator));
  accept_line_end();
  // A spreadsheet quotes a comment that has a separator in it.
  const bool is_comment = cells.front().rfind('#', 0) == 0;
  if (is_comment || cells == std::vector<std::string>(cells.size())) cells.clear();
  return cells;
}

}  // namespace widen::files
