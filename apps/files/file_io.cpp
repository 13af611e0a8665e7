#include "apps/files/file_io.h"

#include <dirent.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>

#include "generators/compiler/descriptor.h"
#include "generators/compiler/output_files.h"

namespace widen::files {
namespace {

FileBytes read_stream(const Descriptor &file) {
  const auto text = std::make_shared<std::string>();
  char block[1 << 16];
  while (const ssize_t count = checked(read(file.number(), block, sizeof(block)))) {
    text->append(block, count);
  }
  return {{text, text->data()}, text->size()};
}

FileBytes map_file(const Descriptor &file, size_t size) {
  void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED && errno == ENOMEM) throw std::bad_alloc();
  if (start == MAP_FAILED) return read_stream(file);
  return {{static_cast<char *>(start), [size](char *mapped) { munmap(mapped, size); }}, size, true};
}

}  // namespace

FileBytes read_file(const std::string &path) {
  try {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    checked(fstat(file.number(), &status));
    if (S_ISCHR(status.st_mode)) {
      throw std::invalid_argument("cannot read " + path + ": it is a device, not a file");
    }
    return S_ISREG(status.st_mode) ? map_file(file, status.st_size) : read_stream(file);
  } catch (const std::system_error &error) {
    throw std::invalid_argument("cannot read " + path + ": " + error.code().message());
  }
}

std::string read_text(const std::string &path) {
  std::string text(read_file(path).view());
  if (text.rfind("\xEF\xBB\xBF", 0) == 0) return text.substr(3);
  if (text.rfind("\xFF\xFE", 0) != 0 && text.rfind("\xFE\xFF", 0) != 0) return text;
  std::string converted(2 * text.size(), '\0');
  char *from = text.data();
  char *to = converted.data();
  size_t left = text.size();
  size_t room = converted.size();
  const std::unique_ptr<void, int (*)(iconv_t)> decoder(iconv_open("UTF-8", "UTF-16"), iconv_close);
  iconv(decoder.get(), &from, &left, &to, &room);
  if (left == 0) return converted.substr(0, converted.size() - room);
  throw std::invalid_argument("cannot read " + path + " as UTF-16; save it as UTF-8");
}

std::shared_ptr<void> lock_beside(const std::string &path) {
  DIR *folder = opendir(followed(path).parent_path().c_str());
  if (folder == nullptr) return nullptr;
  flock(dirfd(folder), LOCK_EX);
  return {folder, closedir};
}

}  // namespace widen::files
