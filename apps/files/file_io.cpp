#include "apps/files/file_io.h"

#include <dirent.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <system_error>

namespace widen::files {
namespace {

namespace fs = std::filesystem;

template <typename Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int opened) : number_(checked(opened)) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

// Holds back Ctrl-C and its like, which would leave a temporary file behind.
class DeferredSignals {
 public:
  DeferredSignals() {
    for (size_t i = 0; i < std::size(kSignals); ++i) {
      previous_[i] = std::signal(kSignals[i], [](int number) { pending = number; });
    }
  }
  DeferredSignals(const DeferredSignals &) = delete;
  DeferredSignals &operator=(const DeferredSignals &) = delete;
  ~DeferredSignals() {
    for (size_t i = 0; i < std::size(kSignals); ++i) std::signal(kSignals[i], previous_[i]);
    if (pending != 0) std::raise(pending);
    pending = 0;
  }

 private:
  static constexpr int kSignals[] = {SIGHUP, SIGINT, SIGTERM};
  static inline volatile std::sig_atomic_t pending = 0;
  void (*previous_[std::size(kSignals)])(int);
};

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
  if (start == MAP_FAILED) return read_stream(file);
  return {{static_cast<char *>(start), [size](char *mapped) { munmap(mapped, size); }}, size};
}

void write_pieces(const Descriptor &file, const std::vector<std::string_view> &pieces) {
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      piece.remove_prefix(checked(write(file.number(), piece.data(), piece.size())));
    }
  }
}

mode_t new_file_mode() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

void write_and_rename(const fs::path &path, mode_t mode,
                      const std::vector<std::string_view> &pieces) {
  const DeferredSignals deferred;
  std::string temporary = path.parent_path() / ".widen-XXXXXX";
  const Descriptor file(mkstemp(temporary.data()));
  try {
    write_pieces(file, pieces);
    fchmod(file.number(), mode);  // some file systems have no modes
    checked(fsync(file.number()));
    checked(rename(temporary.c_str(), path.c_str()));
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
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

void replace_file(const std::string &path, const std::vector<std::string_view> &pieces) {
  try {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return write_and_rename(path, new_file_mode(), pieces);
    if (!S_ISREG(status.st_mode)) {
      return write_pieces(Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC)), pieces);
    }
    // Renaming would get past a file's write protection, and would replace a link to it.
    checked(access(path.c_str(), W_OK));
    write_and_rename(fs::canonical(path), status.st_mode & 0777, pieces);
  } catch (const std::system_error &error) {
    throw std::runtime_error("cannot write " + path + ": " + error.code().message());
  }
}

std::shared_ptr<void> lock_beside(const std::string &path) {
  std::error_code unknown;
  DIR *folder = opendir(fs::weakly_canonical(fs::absolute(path), unknown).parent_path().c_str());
  if (folder == nullptr) return nullptr;
  flock(dirfd(folder), LOCK_EX);
  return {folder, closedir};
}

}  // namespace widen::files
