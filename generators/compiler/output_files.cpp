#include "generators/compiler/output_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <deque>

#include "generators/compiler/descriptor.h"
#include "generators/compiler/process.h"

namespace widen {
namespace {

namespace fs = std::filesystem;

// Such a link stands for an open file, whose name may be stale, and whose position counts.
bool is_descriptor(const fs::path &path) {
  std::error_code unknown;
  struct statfs system {};
  return fs::is_symlink(path, unknown) && statfs(path.parent_path().c_str(), &system) == 0 &&
         system.f_type == PROC_SUPER_MAGIC;
}

void write_pieces(const Descriptor &file, const std::vector<std::string_view> &pieces) {
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = write(file.number(), piece.data(), piece.size());
      // An inherited pipe may be one that does not block.
      if (pollfd room{file.number(), POLLOUT, 0}; written < 0 && errno == EAGAIN) {
        poll(&room, 1, -1);
      } else {
        piece.remove_prefix(checked(written));
      }
    }
  }
}

void write_through(const fs::path &path, const std::vector<std::string_view> &pieces) {
  const bool is_own = is_descriptor(path) && fs::equivalent(path.parent_path(), "/proc/self/fd");
  write_pieces(Descriptor(is_own ? dup(std::stoi(path.filename()))
                                 : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)),
               pieces);
}

// A whole file beside its destination.
struct Staged {
  Staged(const OutputFile &given, const fs::path &to)
      : name(given.path), destination(to), folder(to.parent_path()), path(folder.path() / "new") {
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    write_pieces(file, given.pieces);
    if (struct stat old{}; stat(destination.c_str(), &old) == 0) {
      // Only root may give a file away, and some file systems have no owners or modes.
      [[maybe_unused]] const bool kept = fchown(file.number(), old.st_uid, old.st_gid) == 0 ||
                                         fchown(file.number(), -1, old.st_gid) == 0;
      fchmod(file.number(), old.st_mode & 0777);
    }
    checked(fsync(file.number()));
  }

  const fs::path name, destination;
  const TemporaryFolder folder;
  const fs::path path;
};

[[noreturn]] void refuse(const fs::path &path, const std::error_code &cause) {
  throw std::runtime_error("cannot write " + path.string() + ": " + cause.message());
}

}  // namespace

fs::path followed(fs::path path) {
  constexpr int kMostLinks = 40;  // as in Linux
  std::error_code unknown;
  path = fs::absolute(path);
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, unknown) && !is_descriptor(path);
       ++links) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

bool would_replace(const fs::path &path) {
  std::error_code unknown;
  return fs::is_regular_file(path, unknown) && !is_descriptor(followed(path));
}

void replace_files(const std::vector<OutputFile> &files) {
  std::deque<Staged> staged;
  for (const OutputFile &file : files) {
    try {
      // Renaming would get past write protection, and past links that the system will not follow.
      const bool exists = access(file.path.c_str(), F_OK) == 0;
      if (!exists && errno != ENOENT) checked(-1);
      if (exists && !would_replace(file.path)) {
        write_through(followed(file.path), file.pieces);
        continue;
      }
      if (exists) checked(access(file.path.c_str(), W_OK));
      staged.emplace_back(file, followed(file.path));
    } catch (const std::system_error &error) {
      refuse(file.path, error.code());
    }
  }
  const auto held = uninterrupted();
  for (const Staged &each : staged) {
    if (rename(each.path.c_str(), each.destination.c_str()) != 0)
      refuse(each.name, {errno, std::generic_category()});
  }
}

}  // namespace widen
