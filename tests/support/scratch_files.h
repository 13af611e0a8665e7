// Files for the tests that are also cross-built, and so link nothing of the generator.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace widen::test {

// Empty at first, and removed with all that it holds.
struct ScratchFolder {
  ScratchFolder() {
    std::string name = testing::TempDir() + "widen-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
    path = name;
  }
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

inline void save(const std::filesystem::path &path, const std::string &bytes) {
  EXPECT_TRUE((std::ofstream(path, std::ios::binary) << bytes).flush()) << path;
}

inline std::string contents(const std::filesystem::path &path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  EXPECT_TRUE(std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size())) << path;
  return bytes;
}

}  // namespace widen::test
