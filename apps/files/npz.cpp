#include "apps/files/npz.h"

#include <zip.h>

#include <cstdlib>
#include <stdexcept>

#include "apps/files/address.h"
#include "apps/files/near_names.h"
#include "apps/files/npy.h"

namespace widen::files {
namespace {

constexpr std::string_view kSuffix = ".npy";

[[noreturn]] void refuse(zip_error_t *error) {
  if (zip_error_code_zip(error) == ZIP_ER_MEMORY) throw std::bad_alloc();
  throw std::invalid_argument(std::string("the zip archive cannot be used: ") +
                              zip_error_strerror(error) + "; save or download the file again");
}

// An archive in memory.
class Archive {
 public:
  // If it `owns` the file, it frees it.
  explicit Archive(std::string_view file, bool owns = false)
      : source_(zip_source_buffer_create(file.data(), file.size(), owns ? 1 : 0, nullptr),
                zip_source_free) {
    if (source_ == nullptr) throw std::bad_alloc();
    zip_error_t error;
    zip_error_init(&error);
    const std::unique_ptr<zip_error_t, void (*)(zip_error_t *)> held(&error, zip_error_fini);
    zip_.reset(zip_open_from_source(source_.get(), file.empty() ? ZIP_TRUNCATE : 0, &error));
    if (zip_ == nullptr) refuse(&error);
    zip_source_keep(source_.get());
  }

  zip_t *get() const { return zip_.get(); }
  size_t members() const { return zip_get_num_entries(get(), 0); }
  void require(bool succeeded) const {
    if (!succeeded) refuse(zip_get_error(get()));
  }

  std::shared_ptr<zip_file_t> open(size_t member) const {
    zip_file_t *stream = zip_fopen_index(get(), member, 0);
    require(stream != nullptr);
    return {stream, zip_fclose};
  }

  // Closes the archive.
  std::string bytes() {
    require(zip_close(get()) == 0);
    [[maybe_unused]] const zip_t *closed = zip_.release();
    zip_stat_t status;
    zip_source_stat(source_.get(), &status);
    std::string file(status.size, '\0');
    if (zip_source_open(source_.get()) != 0 ||
        zip_source_read(source_.get(), file.data(), file.size()) < 0) {
      refuse(zip_source_error(source_.get()));
    }
    return file;
  }

 private:
  std::unique_ptr<zip_source_t, void (*)(zip_source_t *)> source_;
  std::unique_ptr<zip_t, void (*)(zip_t *)> zip_{nullptr, zip_discard};
};

struct Members {
  std::vector<std::string_view> names;
  std::vector<size_t> places;
};

// Those that are tensors. Their names lose the suffix, unless `wanted` has it.
Members npy_members(const Archive &archive, const std::optional<std::string> &wanted) {
  Members members;
  for (size_t at = 0; at < archive.members(); ++at) {
    const char *found = zip_get_name(archive.get(), at, 0);
    archive.require(found != nullptr);
    const std::string_view member = found;
    const size_t stem = member.size() - std::min(member.size(), kSuffix.size());
    if (member.substr(stem) != kSuffix) continue;
    members.names.push_back(wanted == member ? member : member.substr(0, stem));
    members.places.push_back(at);
  }
  if (members.names.empty() && archive.members() > 0) {
    throw std::invalid_argument(
        "it is a zip archive with no .npy file, as a PyTorch checkpoint is; save the tensor as "
        ".npy or safetensors");
  }
  return members;
}

// Inflates only as much as a header can take.
ListedTensor list_member(const Archive &archive, size_t member) {
  constexpr size_t kLongestHeader = 10 + UINT16_MAX;  // in version 1
  zip_stat_t status;
  archive.require(zip_stat_index(archive.get(), member, 0, &status) == 0);
  std::string start(std::min<uint64_t>(status.size, kLongestHeader), '\0');
  const auto stream = archive.open(member);
  const int64_t count = zip_fread(stream.get(), start.data(), start.size());
  if (count < 0) refuse(zip_file_get_error(stream.get()));
  start.resize(count);
  return naming_file(printable(status.name), [&] { return list_npy(start, status.size); });
}

}  // namespace

bool is_zip(std::string_view file) {
  // The second is an archive of nothing. A safetensors header of 67 MB can have either length.
  return (file.substr(0, 4) == "PK\3\4" || file.substr(0, 4) == "PK\5\6") &&
         file.substr(std::min<size_t>(file.size(), 4), 5) != std::string_view("\0\0\0\0{", 5);
}

size_t count_npz(std::string_view file) {
  return Archive(file).members();
}

Listing list_npz(std::string_view file) {
  const Archive archive(file);
  const Members members = npy_members(archive, std::nullopt);
  Listing listing;
  for (size_t at = 0; at < members.names.size(); ++at) {
    listing.push_back(list_member(archive, members.places[at]));
    listing.back().name = members.names[at];
  }
  return listing;
}

FileBytes npy_in_npz(std::string_view file, const std::optional<std::string> &name) {
  constexpr uint64_t kMostInflation = 1032;  // that deflate can reach
  const Archive archive(file);
  const Members members = npy_members(archive, name);
  const size_t member = members.places[find_tensor(name, members.names, "FILE.npz")];
  zip_stat_t status;
  archive.require(zip_stat_index(archive.get(), member, 0, &status) == 0);
  if (status.size / kMostInflation > file.size()) {
    throw std::invalid_argument("the zip archive is damaged: it claims " +
                                std::to_string(status.size) + " bytes for " +
                                printable(status.name));
  }
  const auto stream = archive.open(member);
  FileBytes npy{{static_cast<char *>(std::malloc(status.size + 1)), std::free}, 0};
  if (npy.data == nullptr) throw std::bad_alloc();
  // Only a read past the end checks the CRC.
  while (const int64_t count =
             zip_fread(stream.get(), npy.data.get() + npy.size, status.size + 1 - npy.size)) {
    if (count < 0) refuse(zip_file_get_error(stream.get()));
    npy.size += count;
  }
  if (npy.size == status.size) return npy;
  throw std::invalid_argument("the zip archive is damaged: " + printable(status.name) +
                              " is not as long as it claims");
}

std::string npz_with_tensor(std::string_view file, const std::string &name, const Array &array) {
  const std::string npy = npy_header(array.type, array.shape).append(array.bytes());
  // libzip 1.7 frees a buffer that it has appended to, even one that it was only lent.
  char *copy = file.empty() ? nullptr : static_cast<char *>(std::malloc(file.size()));
  if (copy == nullptr && !file.empty()) throw std::bad_alloc();
  Archive archive({copy, file.copy(copy, file.size())}, true);
  zip_source_t *content = zip_source_buffer(archive.get(), npy.data(), npy.size(), 0);
  archive.require(content != nullptr);
  const std::string member = name + std::string(kSuffix);
  const int64_t place = member.size() > UINT16_MAX
                            ? -1
                            : zip_file_add(archive.get(), member.c_str(), content,
                                           ZIP_FL_OVERWRITE | ZIP_FL_ENC_UTF_8);
  if (place < 0) {
    zip_source_free(content);
    throw std::invalid_argument("the tensor's name is too long, or not UTF-8; choose another");
  }
  // As numpy.savez has them: not compressed, and from the first day that zip knows.
  constexpr uint16_t kFirstDay = 1 << 5 | 1;
  archive.require(zip_set_file_compression(archive.get(), place, ZIP_CM_STORE, 0) == 0 &&
                  zip_file_set_dostime(archive.get(), place, 0, kFirstDay, 0) == 0);
  return archive.bytes();
}

}  // namespace widen::files
