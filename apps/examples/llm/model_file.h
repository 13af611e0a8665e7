// The keys and tensors of a GGUF file. Whatever is missing or unfit throws std::invalid_argument.
#pragma once

#include <optional>
#include <set>

#include "apps/files/file_io.h"
#include "apps/files/gguf_header.h"

namespace llm {

using widen::files::Shape;

struct Weights {
  widen_type type;
  Shape shape;
  std::string_view bytes;
  bool is_mapped;
};

class ModelFile {
 public:
  explicit ModelFile(const std::string &path);

  std::string_view bytes() const { return file_.view(); }

  bool has_key(const std::string &name) const { return find_key(name) != nullptr; }
  // Of any numeric or boolean type.
  double number(const std::string &name, std::optional<double> absent = {}) const;
  // From 1 to 2^31 - 1.
  int64_t count(const std::string &name, std::optional<int64_t> absent = {}) const;
  std::string_view text(const std::string &name, const char *absent = nullptr) const;
  std::vector<std::string_view> texts(const std::string &name) const;
  std::vector<int32_t> integers(const std::string &name) const;

  bool has_tensor(const std::string &name) const { return find_tensor(name) != nullptr; }
  // An extent of 0 in `shape` stands for any.
  Weights tensor(const std::string &name, const Shape &shape);
  // To pass over a tensor, such as a bias, would silently run another model.
  void require_all_tensors_used() const;

 private:
  const widen::files::GgufKey *find_key(const std::string &name) const;
  const widen::files::GgufTensor *find_tensor(const std::string &name) const;
  // What follows the type and the count of an array.
  std::string_view elements(const std::string &name, widen::files::GgufValue type) const;

  widen::files::FileBytes file_;
  widen::files::GgufHeader header_;
  std::set<std::string, std::less<>> used_;
};

}  // namespace llm
