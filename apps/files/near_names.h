// Finds a tensor by name, and lists the near names if it is not there.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace widen::files {

// The place of `name` among a file's tensors, or without a name, that of its only one. `form` is
// how such a file is named, and `details` what to say of the tensor at a place.
size_t find_tensor(const std::optional<std::string> &name,
                   const std::vector<std::string_view> &names, const char *form,
                   const std::function<std::string(size_t)> &details = nullptr);

}  // namespace widen::files
