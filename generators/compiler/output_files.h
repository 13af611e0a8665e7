// Writing the files that a user has named.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace widen {

struct OutputFile {
  std::filesystem::path path;
  std::vector<std::string_view> pieces;
};

// Every file is whole before any takes its name. Links are followed, and a file keeps its mode
// and, where that is allowed, its owner. A device, a pipe or an open descriptor, such as
// /dev/stdout, is simply written. Throws std::runtime_error, which names the path and the cause.
void replace_files(const std::vector<OutputFile> &files);

// Whether replace_files() would put a new file in the place of an old one.
bool would_replace(const std::filesystem::path &path);

// Where the file is, or will be, once links are followed.
std::filesystem::path followed(std::filesystem::path path);

}  // namespace widen
