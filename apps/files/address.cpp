#include "apps/files/address.h"

#include <strings.h>

namespace widen::files {

Address split_address(const std::string &address, bool is_input) {
  std::error_code ignored;
  if (std::filesystem::exists(address, ignored)) return {address, {}};
  Address split{address, {}};
  for (size_t colon = address.find(':'); colon < address.size();
       colon = address.find(':', colon + 1)) {
    const std::string path = address.substr(0, colon);
    if (takes_a_tensor(path) || ends_in(path, kIndex)) return {path, address.substr(colon + 1)};
    if (is_input && !split.tensor && std::filesystem::exists(path, ignored) && !is_folder(path))
      split = {path, address.substr(colon + 1)};
  }
  return split;
}

bool ends_in(const std::string &name, std::string_view ending) {
  return name.size() >= ending.size() &&
         strncasecmp(name.c_str() + name.size() - ending.size(), ending.data(), ending.size()) == 0;
}

bool takes_a_tensor(const std::string &path) {
  return ends_in(path, kSafetensors) || ends_in(path, kNpz) || ends_in(path, kGguf);
}

bool is_folder(const std::filesystem::path &path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

}  // namespace widen::files
