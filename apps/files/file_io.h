// Whole files. Failures throw an exception whose message names the path and the cause.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace widen::files {

struct FileBytes {
  std::shared_ptr<char> data;  // read-only
  size_t size = 0;
  bool is_mapped = false;

  std::string_view view() const { return {data.get(), size}; }
};

// Maps a file, or reads a pipe to its end.
FileBytes read_file(const std::string &path);

// A file's text in UTF-8, without the byte order mark that Windows programs put before it.
std::string read_text(const std::string &path);

// While it lives, other processes wait to lock any file of the same folder. Replacing a file would
// drop a lock on the file itself. Where the file system has no locks, it does nothing.
std::shared_ptr<void> lock_beside(const std::string &path);

}  // namespace widen::files
