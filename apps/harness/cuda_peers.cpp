#include "apps/harness/cuda_peers.h"

#include <map>

#include "runtime/gpu/system_library.h"

namespace widen::harness {
namespace {

struct Cublas {
  void *handle = nullptr;
  int (*gemm)(void *, int, int, int m, int n, int k, const void *alpha, const void *a, int a_type,
              int a_stride, const void *b, int b_type, int b_stride, const void *beta, void *c,
              int c_type, int c_stride, int compute_type, int algorithm) = nullptr;
};

Cublas load() {
  for (const char *name :
       {"libcublas.so.13", "libcublas.so.12", "/usr/local/cuda/lib64/libcublas.so"}) {
    gpu::SystemLibrary library(name);
    Cublas cublas;
    int (*create)(void **) = nullptr;
    library.find("cublasCreate_v2", create);
    library.find("cublasGemmEx", cublas.gemm);
    if (library.missing() == nullptr && create(&cublas.handle) == 0) return cublas;
  }
  return {};
}

const Cublas &loaded() {
  static const Cublas cublas = load();
  return cublas;
}

}  // namespace

bool has_cublas() {
  return loaded().handle != nullptr;
}

double peak_cuda_bandwidth() {
  constexpr int kClockKilohertz = 36;  // CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE
  constexpr int kBusBits = 37;         // CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH
  int (*attribute)(int *, int, int) = nullptr;
  gpu::SystemLibrary("libcuda.so.1").find("cuDeviceGetAttribute", attribute);
  int kilohertz = 0;
  int bits = 0;
  if (attribute == nullptr || attribute(&kilohertz, kClockKilohertz, 0) != 0 ||
      attribute(&bits, kBusBits, 0) != 0) {
    return 0;
  }
  return 2 * 1e3 * kilohertz * bits / 8;  // two transfers in each cycle
}

std::function<bool()> cublas_product(const widen_tensor &a, const widen_tensor &b,
                                     const widen_tensor &out) {
  const Cublas &cublas = loaded();
  // cudaDataType, and the cublasComputeType_t of its sums.
  static const std::map<widen_type, std::pair<int, int>> kTypes = {
      {WIDEN_F32, {0, 68}}, {WIDEN_F64, {1, 70}},   {WIDEN_F16, {2, 68}},
      {WIDEN_I8, {3, 72}},  {WIDEN_BF16, {14, 68}}, {WIDEN_I32, {10, 72}}};
  if (cublas.handle == nullptr || a.type != b.type || out.rank != 2 || a.rank != 2 ||
      kTypes.count(a.type) == 0 || kTypes.count(out.type) == 0) {
    return {};
  }
  // cuBLAS is column-major, so it computes the transpose: B' A'.
  const auto product = [&cublas, a, b, out] {
    const auto [type, sums] = kTypes.at(a.type);
    const uint64_t one = a.type == WIDEN_F64  ? 0x3FF0000000000000
                         : a.type == WIDEN_I8 ? 1
                                              : 0x3F800000;
    const uint64_t zero = 0;
    const auto leading = [](const widen_tensor &matrix) {
      return static_cast<int>(matrix.shape[1]);
    };
    constexpr int kDefaultAlgorithm = -1;
    const bool transposes_b = a.type == WIDEN_I8;
    return cublas.gemm(cublas.handle, transposes_b ? 1 : 0, 0, leading(b),
                       static_cast<int>(a.shape[0]), leading(a), &one, b.data, type,
                       leading(transposes_b ? a : b), a.data, type, leading(a), &zero, out.data,
                       kTypes.at(out.type).first, leading(out), sums, kDefaultAlgorithm) == 0;
  };
  return product() ? std::function<bool()>(product) : nullptr;
}

}  // namespace widen::harness
