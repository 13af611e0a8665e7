// Whole files. A failure throws std::invalid_argument, which names the path and the cause.
#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "generators/compiler/descriptor.h"

namespace widen::files {

// Whether the parts that are taken from a file lie in its mapping, and so change with it.
enum class Access { kMap, kCopy };

// A file, or all that a pipe gives.
class File {
 public:
  explicit File(const std::string &name, Access mode = Access::kMap);

  std::string_view bytes() const { return {data_.get(), size_}; }
  bool is_mapped() const { return is_mapped_; }
  // A read-only part of bytes(), which outlives this object.
  std::shared_ptr<char> take(std::string_view part) const;
  // Under kCopy, refuses a file that has been written to, since its bytes may be gone.
  void require_unchanged() const;

  const std::string path;
  const Access access;

 private:
  void load();

  std::optional<Descriptor> source_;  // stays open only while there are copies to make from it
  struct stat status_ {};
  std::shared_ptr<char> data_;
  size_t size_ = 0;
  bool is_mapped_ = false;
};

// A file's text in UTF-8, without the byte order mark that Windows programs put before it.
std::string read_text(const std::string &path);

// While it lives, other processes wait to lock any file of the same folder. Replacing a file would
// drop a lock on the file itself. Where the file system has no locks, it does nothing.
std::shared_ptr<void> lock_beside(const std::string &path);

}  // namespace widen::files
