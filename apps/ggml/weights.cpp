#include "apps/ggml/weights.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <deque>
#include <mutex>
#include <vector>

namespace widen::ggml {
namespace {

constexpr size_t kAlignment = 64;

// A tensor's `extra` points to the size of each of its packed matrices, which is 0 if it is plain.
using PackedBytes = std::atomic<size_t>;
struct Memory {
  char *start;
  std::deque<PackedBytes> tensors;
};

Memory &memory_of(ggml_backend_buffer_t buffer) {
  return *static_cast<Memory *>(buffer->context);
}

PackedBytes &packed_bytes(const ggml_tensor &tensor) {
  return *static_cast<PackedBytes *>(viewed_by(tensor).extra);
}

// A matrix of the tensor, in ggml's layout at `data`, as the B of a product.
View transposed(const ggml_tensor &tensor, const void *data) {
  return {data,
          kernels_of(tensor.type).type,
          2,
          {tensor.ne[0], tensor.ne[1]},
          {1, stride_of(tensor, 1)}};
}

// Returns the size, which is all that it does if `packed` is null.
size_t pack(const ggml_tensor &tensor, const char *plain, char *packed, size_t capacity) {
  size_t size = 0;
  const View b = transposed(tensor, plain);
  widen_pack_args args{};
  args.b = b;
  args.packed = packed;
  args.packed_capacity = capacity;
  args.packed_size = &size;
  call(kernels_of(tensor.type).pack, args, nullptr);
  return GGML_PAD(size, kAlignment);
}

// 0 if the tensor cannot be packed.
size_t room_for_a_matrix(const ggml_tensor &tensor) {
  const bool can_pack = kernels_of(tensor.type).pack != nullptr && tensor.view_src == nullptr &&
                        ggml_is_contiguous(&tensor) && !ggml_is_empty(&tensor);
  alignas(kAlignment) static const char kNotRead = 0;
  return can_pack ? pack(tensor, &kNotRead, nullptr, 0) : 0;
}

std::vector<char> unpacked(const ggml_tensor &tensor) {
  std::vector<char> plain(ggml_nbytes(&tensor));
  for (int64_t matrix = 0; matrix < tensor.ne[2] * tensor.ne[3]; ++matrix) {
    const View b = transposed(tensor, plain.data() + matrix * tensor.nb[2]);
    widen_unpack_args args{};
    args.packed_size = packed_bytes(tensor);
    args.packed = static_cast<char *>(tensor.data) + matrix * args.packed_size;
    args.b = b;
    call(kernels_of(tensor.type).unpack, args, nullptr);
  }
  return plain;
}

void set_weights_data(ggml_backend_buffer_t, ggml_tensor *tensor, const void *data, size_t offset,
                      size_t size) {
  char *own = static_cast<char *>(tensor->data);
  const size_t room = size == ggml_nbytes(tensor) ? room_for_a_matrix(*tensor) : 0;
  if (room == 0) {
    unpack_for_good(*tensor);
    return void(memcpy(own + offset, data, size));
  }
  for (int64_t matrix = 0; matrix < tensor->ne[2] * tensor->ne[3]; ++matrix)
    pack(*tensor, static_cast<const char *>(data) + matrix * tensor->nb[2], own + matrix * room,
         room);
  packed_bytes(*tensor) = room;
}

void get_weights_data(ggml_backend_buffer_t, const ggml_tensor *tensor, void *data, size_t offset,
                      size_t size) {
  const std::shared_lock reading(packing_lock);
  if (!is_packed(*tensor)) return void(memcpy(data, row_at(*tensor, 0) + offset, size));
  memcpy(data, unpacked(viewed_by(*tensor)).data() + tensor->view_offs + offset, size);
}

ggml_backend_buffer_t allocate_weights(ggml_backend_buffer_type_t type, size_t size) {
  void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    GGML_LOG_ERROR("Widen: no memory for %zu MiB of packed weights; --no-repack needs none\n",
                   size >> 20);
    return nullptr;
  }
  madvise(start, size, MADV_HUGEPAGE);  // generating gains 5 to 10%

  ggml_backend_buffer_i calls{};
  calls.free_buffer = [](ggml_backend_buffer_t buffer) {
    munmap(memory_of(buffer).start, buffer->size);
    delete &memory_of(buffer);
  };
  calls.get_base = [](ggml_backend_buffer_t buffer) -> void * { return memory_of(buffer).start; };
  calls.init_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor *tensor) {
    if (tensor->view_src == nullptr) tensor->extra = &memory_of(buffer).tensors.emplace_back(0);
    return GGML_STATUS_SUCCESS;
  };
  calls.set_tensor = set_weights_data;
  calls.get_tensor = get_weights_data;
  calls.clear = [](ggml_backend_buffer_t buffer, uint8_t value) {
    memset(memory_of(buffer).start, value, buffer->size);
    for (PackedBytes &each : memory_of(buffer).tensors) each = 0;
  };
  return ggml_backend_buffer_init(type, calls, new Memory{static_cast<char *>(start), {}}, size);
}

}  // namespace

ggml_backend_buffer_type_t packed_buffer_type() {
  static ggml_backend_buffer_type type = [] {
    ggml_backend_buffer_type made{};
    made.iface.get_name = [](ggml_backend_buffer_type_t) { return "CPU_WIDEN"; };
    made.iface.alloc_buffer = allocate_weights;
    made.iface.get_alignment = [](ggml_backend_buffer_type_t) { return kAlignment; };
    made.iface.get_alloc_size = [](ggml_backend_buffer_type_t, const ggml_tensor *tensor) {
      const size_t packed = room_for_a_matrix(*tensor) * tensor->ne[2] * tensor->ne[3];
      return std::max(packed, ggml_nbytes(tensor));
    };
    return made;
  }();
  return &type;
}

bool is_packed(const ggml_tensor &tensor) {
  const ggml_backend_buffer *buffer = viewed_by(tensor).buffer;
  return buffer != nullptr && buffer->buft == packed_buffer_type() && packed_bytes(tensor) != 0;
}

void set_weights(const ggml_tensor &tensor, int64_t i2, int64_t i3, View &view,
                 widen_gemm_args &args) {
  if (!is_packed(tensor)) {
    args.b = view = transposed(tensor, row_at(tensor, 0, i2, i3));
    return;
  }
  args.packed_b_size = packed_bytes(tensor);
  args.packed_b = row_at(tensor, 0) + (i3 * tensor.ne[2] + i2) * args.packed_b_size;
}

void unpack_for_good(const ggml_tensor &tensor) {
  const std::lock_guard writing(packing_lock);
  if (!is_packed(tensor)) return;
  const std::vector<char> plain = unpacked(viewed_by(tensor));
  memcpy(viewed_by(tensor).data, plain.data(), plain.size());
  packed_bytes(tensor) = 0;
}

}  // namespace widen::ggml
