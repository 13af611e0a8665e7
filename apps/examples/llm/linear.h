// A matrix of weights, in any type.
#pragma once

#include <memory>

#include "model_file.h"

namespace llm {

// Takes these pages of a file out of memory until they are next read, if it is mapped.
void let_go(const widen::files::File &file, std::string_view bytes);

// Writes some rows of the weights as f32, on the host.
void decode_rows(const Weights &weights, int64_t first, int64_t count, float *out);

// Memory for packed weights, in one piece, so that even small ones get huge pages.
class Arena {
 public:
  explicit Arena(size_t capacity);
  void *take(size_t bytes);

 private:
  std::shared_ptr<char> memory_;
  size_t capacity_, used_ = 0;
};

class Linear {
 public:
  enum Ending {
    kStore,
    kAdd,   // to what `out` holds
    kGate,  // SiLU, times what `out` holds
  };

  // Unless it is `exact`, a product by a block format rounds x to bytes.
  Linear(Weights weights, bool exact, Arena &arena);

  // out[rows, N] from x[rows, K] times the transpose of the weights.
  void operator()(const float *x, int64_t rows, float *out, Ending ending = kStore) const;

 private:
  void pack(Arena &arena);

  Weights weights_;
  void *packed_ = nullptr;  // NULL for an exact product by a block format
  size_t packed_size_ = 0;
  // Of the packed weights, or else the records. The host then keeps only the header of the former.
  std::shared_ptr<void> on_cuda_;
};

}  // namespace llm
