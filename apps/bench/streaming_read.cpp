#include "apps/bench/streaming_read.h"

#include <atomic>
#include <cstring>

namespace widen {
namespace {

template <typename Vector>
__attribute__((always_inline)) inline uint8_t read_as(const uint8_t *at, const uint8_t *end) {
  constexpr int64_t kBytes = sizeof(Vector);
  Vector even{};
  Vector odd{};
  for (; end - at >= 2 * kBytes; at += 2 * kBytes) {
    Vector first;
    Vector second;
    memcpy(&first, at, kBytes);
    memcpy(&second, at + kBytes, kBytes);
    even |= first;
    odd |= second;
  }
  uint8_t seen = 0;
  for (int64_t lane = 0; lane < kBytes; ++lane) seen |= (even | odd)[lane];
  for (; at < end; ++at) seen |= *at;
  return seen;
}

using Bytes16 = uint8_t __attribute__((vector_size(16)));

#if defined(__x86_64__)
using Bytes32 = uint8_t __attribute__((vector_size(32)));
using Bytes64 = uint8_t __attribute__((vector_size(64)));

__attribute__((target("avx2"))) uint8_t read_avx2(const uint8_t *at, const uint8_t *end) {
  return read_as<Bytes32>(at, end);
}
__attribute__((target("avx512bw"))) uint8_t read_avx512(const uint8_t *at, const uint8_t *end) {
  return read_as<Bytes64>(at, end);
}
#endif

uint8_t read_stretch(const uint8_t *at, const uint8_t *end) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw")) return read_avx512(at, end);
  if (__builtin_cpu_supports("avx2")) return read_avx2(at, end);
#endif
  return read_as<Bytes16>(at, end);
}

}  // namespace

uint8_t streaming_read(const widen_context &context, const void *data, int64_t bytes) {
  struct Job {
    const uint8_t *data;
    int64_t bytes, stretches;
    std::atomic<uint8_t> seen;
  } job{static_cast<const uint8_t *>(data), bytes, context.threads, {0}};
  const auto task = [](void *closure, int32_t index) {
    Job &of = *static_cast<Job *>(closure);
    of.seen |= read_stretch(of.data + of.bytes * index / of.stretches,
                            of.data + of.bytes * (index + 1) / of.stretches);
  };
  context.parallel_for(context.parallel_user, context.threads, task, &job);
  return job.seen;
}

}  // namespace widen
