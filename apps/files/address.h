// How a tensor is named on the command line: FILE, or FILE:TENSOR.
#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>

namespace widen::files {

inline constexpr std::string_view kSafetensors = ".safetensors";
inline constexpr std::string_view kNpz = ".npz";
inline constexpr std::string_view kGguf = ".gguf";
inline constexpr std::string_view kIndex = ".index.json";

struct Address {
  std::filesystem::path path;
  std::optional<std::string> tensor;
};

// Paths and tensor names may both hold colons. The path is the shortest that has a known ending or,
// for an input, is a file.
Address split_address(const std::string &address, bool is_input);

// In either case of letters.
bool ends_in(const std::string &name, std::string_view ending);

// Whether the ending is that of a format whose tensors have names.
bool takes_a_tensor(const std::string &path);

bool is_folder(const std::filesystem::path &path);

// Puts `path` before the message of a refusal.
template <typename Work>
auto naming_file(const std::string &path, Work work) {
  try {
    return work();
  } catch (const std::invalid_argument &error) {
    throw std::invalid_argument(path + ": " + error.what());
  }
}

}  // namespace widen::files
