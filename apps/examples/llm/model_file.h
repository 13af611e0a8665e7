// The keys and tensors of a GGUF model. Whatever is missing or unfit throws std::invalid_argument.
#pragma once

#include <optional>
#include <set>

#include "apps/files/gguf.h"

namespace llm {

using widen::files::Shape;
using Weights = widen::files::StoredTensor;

struct KnownKey {
  const char *pattern;                    // as for fnmatch
  std::optional<double> only_value = {};  // if any other would change the result
};

class ModelFile {
 public:
  explicit ModelFile(const std::string &path);

  // Refuses any key that starts with `prefix` and is not known, since it may change the result.
  void require_known_keys(std::string_view prefix, const std::vector<KnownKey> &known) const;
  // Of any numeric or boolean type.
  double number(const std::string &name, std::optional<double> absent = {}) const;
  // From 1 to 2^31 - 1.
  int64_t count(const std::string &name, std::optional<int64_t> absent = {}) const;
  std::string_view text(const std::string &name, const char *absent = nullptr) const;
  std::vector<std::string_view> texts(const std::string &name) const;
  std::vector<int32_t> integers(const std::string &name) const;

  size_t tensor_bytes() const;
  bool has_tensor(const std::string &name) const { return find_tensor(name) != nullptr; }
  // An extent of 0 in `shape` stands for any.
  Weights tensor(const std::string &name, const Shape &shape);
  // To pass over a tensor, such as a bias, would silently run another model.
  void require_all_tensors_used() const;

 private:
  const Weights *find_tensor(const std::string &name) const;
  // What follows the type and the count of an array.
  std::string_view elements(const std::string &name, widen::files::GgufValue type) const;

  widen::files::GgufHeader header_;
  std::set<std::string, std::less<>> used_;
};

}  // namespace llm
