/* The types that libwiden.a and every generated library share. C99.
 *
 * Zero an argument struct, set its struct_size, and fill in what you need: a zeroed field means
 * its default. Enum values never change, and structs only grow at their end.
 *
 * Every function may be called from many threads at once, and after fork. None prints or aborts.
 * A refused call has written nothing. */
#ifndef WIDEN_TYPES_H
#define WIDEN_TYPES_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32)
#define WIDEN_API
#else
#define WIDEN_API __attribute__((visibility("default")))
#endif
#define WIDEN_MAX_RANK 8

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t widen_status;
enum {
  WIDEN_OK = 0,
  WIDEN_INVALID_ARGUMENT = 1,
  WIDEN_COULD_OVERFLOW = 2,     /* the worst case does not fit the accumulator */
  WIDEN_NO_KERNEL = 3,          /* a valid call, which this library was not generated for */
  WIDEN_TARGET_UNAVAILABLE = 4, /* not in this library, or not on this machine */
  WIDEN_OUT_OF_MEMORY = 5,
  WIDEN_NEEDS_REPACK = 6, /* sound packed weights, laid out for another target */
  WIDEN_INTERNAL_ERROR = 7,
  WIDEN_DEVICE_ERROR = 8 /* a GPU's driver failed; the output may be partly written */
};

/* Receives the cause of a failure. Every function accepts NULL in its place. */
typedef struct widen_error {
  char message[512];
} widen_error;

typedef int32_t widen_type;
enum {
  WIDEN_NO_TYPE = 0,
  WIDEN_F64 = 1,
  WIDEN_F32 = 2,
  WIDEN_F16 = 3,
  WIDEN_BF16 = 4,
  WIDEN_TF32 = 5, /* stored as f32, and rounded to nearest even on load */
  WIDEN_E4M3 = 6,
  WIDEN_E5M2 = 7,
  WIDEN_I8 = 8,
  WIDEN_U8 = 9,
  WIDEN_I16 = 10,
  WIDEN_I32 = 11,
  WIDEN_I64 = 12,
  /* The block formats of GGUF files, for a GEMM's b and for casts. Shapes and strides still count
   * weights. Records lie along one axis, of stride 1, and need no alignment. */
  WIDEN_Q8_0 = 13,
  WIDEN_Q4_0 = 14,
  WIDEN_Q4_1 = 15,
  WIDEN_Q5_0 = 16,
  WIDEN_Q5_1 = 17,
  WIDEN_Q4_K = 18,
  WIDEN_Q5_K = 19,
  WIDEN_Q6_K = 20,
  WIDEN_IQ4_NL = 21,
  WIDEN_IQ4_XS = 22,
  WIDEN_MXFP4 = 23,
  WIDEN_Q2_K = 24,
  WIDEN_Q3_K = 25
};

typedef int32_t widen_target;
enum {
  WIDEN_TARGET_HOST = 0, /* the best that both the library and the machine have */
  WIDEN_TARGET_REFERENCE = 1,
  WIDEN_TARGET_X86_AVX2 = 2,
  WIDEN_TARGET_X86_AVX512 = 3,
  WIDEN_TARGET_X86_AVX512_VNNI = 4,
  WIDEN_TARGET_X86_AVX512_DOT = 5,
  WIDEN_TARGET_ARM_NEON = 6,
  WIDEN_TARGET_ARM_NEON_DOT = 7,
  WIDEN_TARGET_CUDA = 8,
  WIDEN_TARGET_VULKAN = 9,
  WIDEN_TARGET_ARM_NEON_I8MM = 10
};

typedef int32_t widen_device;
enum {
  WIDEN_DEVICE_CPU = 0,
  WIDEN_DEVICE_DLPACK_CPU = 1, /* the same, by DLPack's number */
  WIDEN_DEVICE_CUDA = 2,       /* a device pointer, as from cudaMalloc */
  WIDEN_DEVICE_VULKAN = 7      /* an address within a block from widen_vulkan_allocate */
};

/* A view of the caller's memory, as in DLPack. A zeroed tensor is an absent one. */
typedef struct widen_tensor {
  void *data; /* the element at index 0; inputs are only read */
  widen_type type;
  int32_t rank;
  const int64_t *shape;
  const int64_t *strides; /* in elements, of any sign; NULL means dense and row-major */
  widen_device device;
} widen_tensor;

/* A tensor on the host. It points to `shape` and to `strides`, which may be NULL. */
static __inline widen_tensor widen_tensor_of(const void *data, widen_type type, int32_t rank,
                                             const int64_t *shape, const int64_t *strides) {
  union {
    const void *given;
    void *kept;
  } address = {data};
  const widen_tensor tensor = {address.kept, type, rank, shape, strides, WIDEN_DEVICE_CPU};
  return tensor;
}

#ifndef __cplusplus
/* These last until the end of the enclosing block. A row-major tensor with the extents that follow:
 */
#define WIDEN_DENSE(data, type, ...)                                                         \
  widen_tensor_of(data, type, (int32_t)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), \
                  (const int64_t[]){__VA_ARGS__}, NULL)
/* The transpose of a row-major [rows, columns], as a linear layer's weights are multiplied. */
#define WIDEN_TRANSPOSED(data, type, rows, columns) \
  widen_tensor_of(data, type, 2, (const int64_t[]){columns, rows}, (const int64_t[]){1, columns})
#endif

typedef void (*widen_task)(void *closure, int32_t index);

/* Where and how a call runs. One context serves any number of Widen libraries and threads. */
typedef struct widen_context {
  size_t struct_size;
  widen_target target;
  /* 0 means WIDEN_NUM_THREADS, or else what OMP_NUM_THREADS, affinity and cgroups allow. */
  int32_t threads;
  /* Runs task(closure, i) for each i below count, in any order, and returns when all have. */
  void (*parallel_for)(void *user, int32_t count, widen_task task, void *closure);
  void *parallel_user;
  /* Scratch memory, of any alignment. Set both or neither. allocate may return NULL. */
  void *(*allocate)(void *user, size_t bytes);
  void (*release)(void *user, void *memory);
  void *allocator_user;
  /* The number of the GPU. CUDA uses it only if the calling thread has no current context. */
  int32_t gpu;
  void *stream; /* a CUstream or cudaStream_t; NULL is the legacy default stream */
} widen_context;

/* Makes a context that owns a thread pool. You may change its target and its allocator. */
WIDEN_API widen_status widen_context_create(int32_t threads, widen_context **context,
                                            widen_error *error);
/* Stops the pool. No call may be using the context. Accepts NULL. */
WIDEN_API void widen_context_destroy(widen_context *context);

/* Memory on the Vulkan device context.gpu; the context may be NULL. Any library with the target
 * vulkan brings these four, and all such libraries in a program share the memory. The host can add
 * offsets to its addresses, but cannot read or write through them. */
WIDEN_API widen_status widen_vulkan_allocate(const widen_context *context, size_t bytes,
                                             void **memory, widen_error *error);
WIDEN_API void widen_vulkan_release(void *memory); /* accepts NULL */
WIDEN_API widen_status widen_vulkan_upload(const widen_context *context, void *to, const void *from,
                                           size_t bytes, widen_error *error);
WIDEN_API widen_status widen_vulkan_download(const widen_context *context, void *to,
                                             const void *from, size_t bytes, widen_error *error);

typedef int32_t widen_order;
enum { WIDEN_ORDER_FIXED = 0, WIDEN_ORDER_ANY = 1 };

typedef int32_t widen_activation;
enum {
  WIDEN_ACTIVATION_NONE = 0,
  WIDEN_ACTIVATION_RELU = 1,
  WIDEN_ACTIVATION_GELU = 2,
  WIDEN_ACTIVATION_SILU = 3,
  WIDEN_ACTIVATION_GELU_TANH = 4,
  /* These three are for casts alone. */
  WIDEN_ACTIVATION_TANH = 5,
  WIDEN_ACTIVATION_SIGMOID = 6,
  WIDEN_ACTIVATION_EXP = 7
};

/* out = narrow(gate * activation(alpha * scale * sum_k (a - a_zero) (b - b_zero) + beta * c +
 * bias))
 *
 * Leading axes are batches. Every input is broadcast to the batches of out, as in NumPy.
 * To transpose a matrix, swap its last two extents and strides. */
typedef struct widen_gemm_args {
  size_t struct_size;
  const widen_context *context;
  widen_tensor a;   /* [..., M, K] */
  widen_tensor b;   /* [..., K, N]; absent when packed_b is given */
  widen_tensor out; /* [..., M, N] */
  const void *packed_b;
  size_t packed_b_size;
  widen_type accumulator;
  widen_order order;
  int32_t batch_reduce; /* nonzero: sum over all batches of a and b into out, which is [M, N] */
  widen_activation activation;
  const double *alpha;
  const double *beta; /* 1 by default */
  widen_tensor c;     /* broadcast to out; may be exactly out */
  widen_tensor bias;  /* [..., N] */
  const double *scale;
  widen_tensor a_scale; /* [..., M] */
  widen_tensor b_scale; /* [..., N] */
  widen_tensor a_zero;  /* [..., M], of a's type; rank 0 gives one for the whole tensor */
  widen_tensor b_zero;  /* [..., N], of b's type; likewise */
  const int64_t *out_zero;
  const double *clamp_min;
  const double *clamp_max;
  /* A copy of all packed_b_size bytes on the target's GPU. packed_b then need hold only the first
   * 64, which are the header. */
  const void *packed_b_on_device;
  /* Nonzero: round each 32 k of a to bytes first, which is faster. b must be in a block format. */
  int64_t quantize_a;
  widen_tensor gate; /* broadcast to out; may be exactly out */
} widen_gemm_args;

/* Lays out weights once, for products with any M. Call with packed = NULL to learn the size. */
typedef struct widen_pack_args {
  size_t struct_size;
  const widen_context *context;
  widen_tensor b;     /* [K, N]; absent when source is given */
  const void *source; /* weights packed for any target by any release, to be repacked */
  size_t source_size;
  widen_type a_type; /* what the weights will be multiplied by; by default a generated kernel's,
                        else b's */
  widen_type accumulator; /* as in widen_gemm_args */
  void *packed;           /* aligned to 8 bytes; 64 is fastest */
  size_t packed_capacity;
  size_t *packed_size; /* receives the number of bytes */
} widen_pack_args;

/* Gives back the very bytes that were packed, for any target and by any release. */
typedef struct widen_unpack_args {
  size_t struct_size;
  const widen_context *context;
  const void *packed;
  size_t packed_size;
  widen_tensor b; /* [K, N], of the type that was packed; written */
} widen_unpack_args;

/* out = narrow(gate * activation(in)), element by element. With either step, the work is in f32,
 * which must hold every value of the types of in and gate. */
typedef struct widen_cast_args {
  size_t struct_size;
  const widen_context *context;
  widen_tensor in;
  widen_tensor out; /* of the same shape; may be exactly in or gate */
  widen_activation activation;
  widen_tensor gate; /* optional; broadcast to out */
} widen_cast_args;

typedef int32_t widen_reduce_op;
enum {
  WIDEN_REDUCE_SUM = 1,
  WIDEN_REDUCE_PROD = 2,
  WIDEN_REDUCE_MEAN = 3,
  WIDEN_REDUCE_SUMSQ = 4,
  WIDEN_REDUCE_MIN = 5,
  WIDEN_REDUCE_MAX = 6,
  WIDEN_REDUCE_ARGMIN = 7,
  WIDEN_REDUCE_ARGMAX = 8,
  WIDEN_REDUCE_CUMSUM = 9
};

/* out = narrow(op(in)) over the given axes, which count as one axis in row-major order.
 *
 * out has the shape of in, either without those axes or with extent 1 along each of them.
 * WIDEN_REDUCE_CUMSUM takes one axis, and its out has the shape of in. */
typedef struct widen_reduce_args {
  size_t struct_size;
  const widen_context *context;
  widen_tensor in;
  widen_tensor out;
  widen_reduce_op op; /* by default a generated kernel's */
  widen_type accumulator;
  const int32_t *axes; /* in any order; a negative one counts from the end */
  int32_t axis_count;  /* 0 means every axis */
} widen_reduce_args;

/* The tensors of the next three are f32, f16 or bf16, on the host. They are worked on in f32. */

/* out = exp(in - max(in)), over its sum, along the last axis. Elements of -infinity give +0, and
 * the others have the bits of a row without them. */
typedef struct widen_softmax_args {
  size_t struct_size;
  const widen_context *context;
  widen_tensor in;
  widen_tensor out; /* of the same shape; may be exactly in */
} widen_softmax_args;

typedef int32_t widen_norm_op;
enum { WIDEN_NORM_RMS = 1, WIDEN_NORM_LAYER = 2 };

/* out = x / sqrt(mean(x^2) + eps) * weight + bias, along the last axis, of N elements.
 * x is in, and with WIDEN_NORM_LAYER, in less its mean. */
typedef struct widen_norm_args {
  size_t struct_size;
  const widen_context *context;
  widen_tensor in;
  widen_tensor out;    /* of the same shape; may be exactly in */
  widen_tensor weight; /* [N]; optional */
  widen_tensor bias;   /* likewise */
  const double *eps;   /* 1e-5 by default */
  widen_norm_op op;    /* by default a generated kernel's */
} widen_norm_args;

/* out = softmax(q k' * scale + mask) v
 *
 * G divides H, and head h reads group h / (H / G). Every input is broadcast to the batches of out.
 * A query's result has the bits of the same call without its hidden keys, whatever those hold, and
 * is +0 if it sees no key. A mask of u8 is boolean: it adds nothing, and 0 hides a key. */
typedef struct widen_attention_args {
  size_t struct_size;
  const widen_context *context;
  widen_tensor q;           /* [..., H, M, D] */
  widen_tensor k;           /* [..., G, L, D] */
  widen_tensor v;           /* [..., G, L, E] */
  widen_tensor out;         /* [..., H, M, E] */
  widen_tensor mask;        /* optional; broadcast to [..., H, M, L]; -infinity hides a key */
  widen_tensor key_lengths; /* optional; [...], of an integer type: each batch's own L */
  const double *scale;      /* 1 / sqrt(D) by default */
  int32_t causal;           /* nonzero: query i sees the keys up to L - M + i */
  const double *softcap;    /* optional; before the mask, a score s becomes this * tanh(s / this) */
  widen_tensor sinks;       /* optional; [..., H]: one more score for each head, which has no v */
} widen_attention_args;

#ifdef __cplusplus
}
#endif

#endif /* WIDEN_TYPES_H */
