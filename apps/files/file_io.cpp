#include "apps/files/file_io.h"

#include <dirent.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <cstdlib>
#include <stdexcept>

#include "generators/compiler/output_files.h"

namespace widen::files {

File::File(const std::string &name, Access mode) try : path(name), access(mode) {
  source_.emplace(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  checked(fstat(source_->number(), &status_));
  if (S_ISCHR(status_.st_mode))
    throw std::invalid_argument("cannot read " + path + ": it is a device, not a file");
  load();
  if (access == Access::kMap || !is_mapped_) source_.reset();
} catch (const std::system_error &error) {
  throw std::invalid_argument("cannot read " + name + ": " + error.code().message());
}

void File::load() {
  // A smaller file can be rewritten within one tick of its time stamp, so it is copied at once.
  constexpr off_t kLeastLazyCopy = 1 << 24;
  if (S_ISREG(status_.st_mode) && (access == Access::kMap || status_.st_size >= kLeastLazyCopy)) {
    size_ = status_.st_size;
    void *start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, source_->number(), 0);
    is_mapped_ = start != MAP_FAILED;
    if (is_mapped_)
      return data_.reset(static_cast<char *>(start), [n = size_](char *all) { munmap(all, n); });
    if (errno == ENOMEM) throw std::bad_alloc();
  }
  const auto text = std::make_shared<std::string>();
  char block[1 << 16];
  while (const ssize_t count = checked(read(source_->number(), block, sizeof(block))))
    text->append(block, count);
  data_ = {text, text->data()};
  size_ = text->size();
}

std::shared_ptr<char> File::take(std::string_view part) const {
  if (access == Access::kMap) return {data_, const_cast<char *>(part.data())};
  std::shared_ptr<char> copy(static_cast<char *>(std::aligned_alloc(64, (part.size() | 63) + 1)),
                             std::free);
  if (copy == nullptr) throw std::bad_alloc();
  // Past the end of a file that has shrunk, pread() stops, where the mapping would raise SIGBUS.
  size_t done = source_ ? 0 : part.copy(copy.get(), part.size());
  for (ssize_t count = 1; done < part.size() && count > 0; done += count) {
    count = checked(pread(source_->number(), copy.get() + done, part.size() - done,
                          part.data() + done - data_.get()));
  }
  require_unchanged();
  return copy;
}

void File::require_unchanged() const {
  if (!source_) return;
  struct stat now {};
  checked(fstat(source_->number(), &now));
  if (now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec)
    throw std::invalid_argument("it has been written to since it was loaded; load it again");
}

std::string read_text(const std::string &path) {
  std::string text(File(path).bytes());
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
