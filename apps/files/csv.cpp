#include "apps/files/csv.h"

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace widen::files {
namespace {

// In every language, a spreadsheet's error is # and a word in capitals. Most end in ! or ?, or are
// like #N/A. The rest, and the #### of a narrow column, differ from a comment by a number beside.
bool starts_with_error(const std::vector<std::string> &cells) {
  const std::string &first = cells.front();
  const auto is_number = [](const std::string &text) {
    return !text.empty() && text.find_first_not_of("0123456789.,") == std::string::npos;
  };
  if (first.size() < 2 || first[0] != '#' || is_number(first.substr(1, 1))) return false;
  const bool has_number = std::any_of(cells.begin() + 1, cells.end(), is_number);
  const bool is_marked = first.back() == '!' || first.back() == '?' ||
                         (first.find('/') < 4 && first.find('/') == first.rfind('/'));
  if (first.find_first_of(" abcdefghijklmnopqrstuvwxyz") != std::string::npos)
    return is_marked && has_number && first[1] != ' ';
  const auto lone = {"#NV", "#NB", "#YOK", "#SAKNAS", "#ERROR", "#GETTING_DATA"};
  return is_marked || has_number || std::find(lone.begin(), lone.end(), first) != lone.end();
}

}  // namespace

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
    // A comment may hold a lone quote, so this splits it with no regard to them.
    std::istringstream line(std::string(rest_.substr(0, rest_.find_first_of("\r\n"))));
    rest_.remove_prefix(line.str().size());
    for (std::string text; std::getline(line >> std::ws, text, separator);) {
      std::replace(text.begin(), text.end(), '"', ' ');
      cells.push_back(CsvReader(text).cell(separator));
    }
  }
  do {
    cells.push_back(cell(separator));
  } while (accept(separator));
  accept_line_end();
  if (starts_with_error(cells)) {
    throw std::invalid_argument("'" + cells.front() +
                                "' is a spreadsheet's error; mend the cell, or if the row is a "
                                "comment, put a blank after the #");
  }
  // A spreadsheet quotes a comment that has a separator in it.
  const bool is_comment = cells.front().rfind('#', 0) == 0;
  if (is_comment || cells == std::vector<std::string>(cells.size())) cells.clear();
  return cells;
}

}  // namespace widen::files
