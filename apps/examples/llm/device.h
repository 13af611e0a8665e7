// The memory that the kernels work in: the host's, or that of CUDA once use_cuda() has been called.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace llm {

// Throws if there is no driver or no GPU.
void use_cuda();
bool uses_cuda();

// It starts out undefined.
std::shared_ptr<void> allocate(size_t bytes);
// These two are for CUDA alone.
std::shared_ptr<void> uploaded(const void *from, size_t bytes);
void download(void *to, const void *from, size_t bytes);
// Starts `threads` or a few more, of a kernel whose text stays in place.
void launch(const char *ptx, const char *name, int64_t threads, std::vector<void *> parameters);

class Floats {
 public:
  Floats() = default;
  explicit Floats(std::vector<float> values);

  // The values are lost if it grows.
  float *reserve(size_t count);
  float *data() const { return static_cast<float *>(memory_.get()); }

 private:
  std::shared_ptr<void> memory_;
  size_t capacity_ = 0;
};

}  // namespace llm
