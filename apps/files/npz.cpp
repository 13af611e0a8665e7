#include <zip.h>

#include <cstdlib>
#include <map>
#include <stdexcept>

#include "apps/files/address.h"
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
  void require(bool succeeded) const {
    if (!succeeded) refuse(zip_get_error(get()));
  }

  // Those that end in .npy, by the rest of their names. Of two with one name, the last.
  std::map<std::string, zip_stat_t> tensors() const {
    std::map<std::string, zip_stat_t> found;
    for (int64_t at = 0; at < zip_get_num_entries(get(), 0); ++at) {
      zip_stat_t member;
      require(zip_stat_index(get(), at, 0, &member) == 0);
      const std::string name = member.name;
      const size_t stem = name.size() - std::min(name.size(), kSuffix.size());
      if (name.substr(stem) == kSuffix) found[name.substr(0, stem)] = member;
    }
    return found;
  }

  std::string read(const zip_stat_t &member, uint64_t most) const {
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t *)> stream(
        zip_fopen_index(get(), member.index, 0), zip_fclose);
    require(stream != nullptr);
    // Only a read past the end checks the CRC.
    std::string text(std::min(member.size + 1, most), '\0');
    size_t done = 0;
    while (const int64_t count = zip_fread(stream.get(), &text[done], text.size() - done)) {
      if (count < 0) refuse(zip_file_get_error(stream.get()));
      done += count;
    }
    text.resize(done);
    if (done == std::min(member.size, most)) return text;
    throw std::invalid_argument("the zip archive is damaged: " + printable(member.name) +
                                " is not as long as it claims");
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

}  // namespace

bool is_zip(std::string_view file) {
  // The second is an archive of nothing. A safetensors header of 67 MB can have either length.
  return (file.substr(0, 4) == "PK\3\4" || file.substr(0, 4) == "PK\5\6") &&
         file.substr(std::min<size_t>(file.size(), 4), 5) != std::string_view("\0\0\0\0{", 5);
}

StoredTensors read_npz(std::string_view file) {
  constexpr uint64_t kMostInflation = 1032;             // that deflate can reach
  constexpr uint64_t kLongestHeader = 10 + UINT16_MAX;  // in version 1
  const auto archive = std::make_shared<Archive>(file);
  std::map<uint64_t, StoredTensor> in_order;
  for (const auto &[name, found] : archive->tensors()) {
    const zip_stat_t member = found;
    if (member.size / kMostInflation > file.size()) {
      throw std::invalid_argument("the zip archive is damaged: it claims " +
                                  std::to_string(member.size) + " bytes for " +
                                  printable(member.name));
    }
    const std::string start = archive->read(member, std::min(member.size, kLongestHeader));
    StoredTensor &tensor = in_order[member.index] =
        naming_file(printable(member.name), [&] { return read_npy(start, member.size); });
    tensor.name = name;
    tensor.payload = {};
    tensor.inflate = [archive, member] { return archive->read(member, UINT64_MAX); };
  }
  if (in_order.empty() && zip_get_num_entries(archive->get(), 0) > 0) {
    throw std::invalid_argument(
        "it is a zip archive with no .npy file, as a PyTorch checkpoint is; save the tensor as "
        ".npy or safetensors");
  }
  StoredTensors tensors;
  for (auto &entry : in_order) tensors.push_back(std::move(entry.second));
  return tensors;
}

FileImage npz_with_tensor(std::string_view file, const std::string &name, const Array &array) {
  const std::string member = name + std::string(kSuffix);
  if (member.size() > UINT16_MAX || !is_utf8(member))
    throw std::invalid_argument("the tensor's name is too long, or not UTF-8; choose another");
  const std::string npy = npy_header(array).append(array.bytes());
  // libzip 1.7 frees a buffer that it has appended to, even one that it was only lent.
  char *copy = file.empty() ? nullptr : static_cast<char *>(std::malloc(file.size()));
  if (copy == nullptr && !file.empty()) throw std::bad_alloc();
  Archive archive({copy, file.copy(copy, file.size())}, true);
  const auto old = archive.tensors();
  zip_source_t *content = zip_source_buffer(archive.get(), npy.data(), npy.size(), 0);
  archive.require(content != nullptr);
  // By name, libzip would replace the first of two.
  const bool is_new = old.count(name) == 0;
  const int64_t place = is_new
                            ? zip_file_add(archive.get(), member.c_str(), content, ZIP_FL_ENC_UTF_8)
                            : static_cast<int64_t>(old.at(name).index);
  archive.require(is_new ? place >= 0 : zip_file_replace(archive.get(), place, content, 0) == 0);
  // As numpy.savez has them: not compressed, and from the first day that zip knows.
  constexpr uint16_t kFirstDay = 1 << 5 | 1;
  archive.require(zip_set_file_compression(archive.get(), place, ZIP_CM_STORE, 0) == 0 &&
                  zip_file_set_dostime(archive.get(), place, 0, kFirstDay, 0) == 0);
  return {archive.bytes(), {}};
}

}  // namespace widen::files
