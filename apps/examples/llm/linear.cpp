#include "linear.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "calls.h"

namespace llm {
namespace {

struct Kernels {
  decltype(gemm_f32) *multiply;
  decltype(gemm_f32_pack) *pack;
  decltype(from_f32) *decode;
};

#define LLM_KERNELS(type, name) \
  std::pair(type, Kernels{gemm_##name, gemm_##name##_pack, from_##name})
const std::map<widen_type, Kernels> kKernels = {
    LLM_KERNELS(WIDEN_F32, f32),       LLM_KERNELS(WIDEN_F16, f16),
    LLM_KERNELS(WIDEN_BF16, bf16),     LLM_KERNELS(WIDEN_Q8_0, q8_0),
    LLM_KERNELS(WIDEN_Q4_0, q4_0),     LLM_KERNELS(WIDEN_Q4_1, q4_1),
    LLM_KERNELS(WIDEN_Q5_0, q5_0),     LLM_KERNELS(WIDEN_Q5_1, q5_1),
    LLM_KERNELS(WIDEN_Q4_K, q4_k),     LLM_KERNELS(WIDEN_Q5_K, q5_k),
    LLM_KERNELS(WIDEN_Q6_K, q6_k),     LLM_KERNELS(WIDEN_IQ4_NL, iq4_nl),
    LLM_KERNELS(WIDEN_IQ4_XS, iq4_xs), LLM_KERNELS(WIDEN_MXFP4, mxfp4),
    LLM_KERNELS(WIDEN_Q2_K, q2_k),     LLM_KERNELS(WIDEN_Q3_K, q3_k)};

View transposed(const void *data, widen_type type, int64_t rows, int64_t columns) {
  return {data, type, 2, {columns, rows}, {1, columns}};
}

void decode(const Weights &weights, const void *on_cuda, int64_t first, int64_t count, float *out) {
  const int64_t length = weights.shape.back();
  const char *all =
      on_cuda != nullptr ? static_cast<const char *>(on_cuda) : weights.payload.data();
  const View from{all + widen::storage_bytes(weights.type, first * length),
                  weights.type,
                  2,
                  {count, length},
                  {length, 1},
                  on_cuda != nullptr};
  const View to{out, WIDEN_F32, 2, from.shape, from.strides, from.on_cuda};
  call(kKernels.at(weights.type).decode, {0, nullptr, from, to, WIDEN_ACTIVATION_NONE, {}});
}

}  // namespace

void let_go(const widen::files::File &file, std::string_view bytes) {
  if (!file.is_mapped()) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char *>(bytes.data()) - into_page, into_page + bytes.size(), MADV_DONTNEED);
}

void decode_rows(const Weights &weights, int64_t first, int64_t count, float *out) {
  decode(weights, nullptr, first, count, out);
}

Arena::Arena(size_t capacity) : capacity_(capacity) {
  void *start = mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, capacity, MADV_HUGEPAGE);
  memory_.reset(static_cast<char *>(start), [capacity](char *all) { munmap(all, capacity); });
}

void *Arena::take(size_t bytes) {
  void *taken = memory_.get() + used_;
  used_ += (bytes + 63) / 64 * 64;
  if (used_ > capacity_) throw std::bad_alloc();
  return taken;
}

Linear::Linear(Weights weights, bool exact, Arena &arena) : weights_(std::move(weights)) {
  if (!exact || !widen::is_block(weights_.type)) {
    pack(arena);
  } else if (uses_cuda()) {
    on_cuda_ = uploaded(weights_.payload.data(), weights_.payload.size());
  }
  let_go(*weights_.file, weights_.payload);
}

void Linear::pack(Arena &arena) {
  View b = transposed(weights_.payload.data(), weights_.type, weights_.shape[0], weights_.shape[1]);
  b.on_cuda = false;
  widen_context where = context;
  if (uses_cuda()) where.target = WIDEN_TARGET_CUDA;
  widen_pack_args args{};
  args.b = b;
  args.packed_size = &packed_size_;
  call(kKernels.at(weights_.type).pack, args, where);
  std::vector<int64_t> passing(uses_cuda() ? packed_size_ / sizeof(int64_t) + 1 : 0);
  args.packed = packed_ = uses_cuda() ? passing.data() : arena.take(packed_size_);
  args.packed_capacity = packed_size_;
  call(kKernels.at(weights_.type).pack, args, where);
  if (!uses_cuda()) return;
  constexpr size_t kHeaderBytes = 64;
  on_cuda_ = uploaded(passing.data(), packed_size_);
  packed_ = memcpy(arena.take(kHeaderBytes), passing.data(), kHeaderBytes);
}

void Linear::operator()(const float *x, int64_t rows, float *out, Ending ending) const {
  const int64_t n = weights_.shape[0];
  const int64_t k = weights_.shape[1];
  const auto multiply = [&](widen_type type, widen_gemm_args args, int64_t first, int64_t count) {
    const View a = matrix(x, rows, k);
    const View result = matrix(out + first, rows, count, n);
    args.a = a;
    args.out = result;
    if (ending == kAdd) args.c = result;
    if (ending == kGate) args.gate = result;
    args.activation = ending == kGate ? WIDEN_ACTIVATION_SILU : WIDEN_ACTIVATION_NONE;
    args.quantize_a = widen::is_block(type) ? 1 : 0;
    call(kKernels.at(type).multiply, args);
  };
  widen_gemm_args args{};
  if (packed_ != nullptr) {
    args.packed_b = packed_;
    args.packed_b_size = packed_size_;
    args.packed_b_on_device = on_cuda_.get();
    return multiply(weights_.type, args, 0, n);
  }

  // An exact product has the bits of a cast and an f32 product, which saves 13 kernels.
  const int64_t width = std::min<int64_t>(uses_cuda() ? 8192 : 256, n);
  Floats strip;
  strip.reserve(width * k);
  for (int64_t first = 0; first < n; first += width) {
    const int64_t count = std::min(width, n - first);
    decode(weights_, on_cuda_.get(), first, count, strip.data());
    const View b = transposed(strip.data(), WIDEN_F32, count, k);
    args.b = b;
    multiply(WIDEN_F32, args, first, count);
  }
}

}  // namespace llm
