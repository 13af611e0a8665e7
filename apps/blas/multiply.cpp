#include "apps/blas/multiply.h"

#include <pthread.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "runtime/core/thread_count.h"
#include "runtime/core/view.h"
#include "runtime/include/widen.h"
#include "runtime/reference/convert.h"
#include "runtime/system/float_mode.h"

namespace widen::blas {
namespace {

widen_tensor tensor_of(const Operand &operand) {
  return {const_cast<void *>(operand.data),
          operand.type,
          2,
          operand.shape,
          operand.strides,
          WIDEN_DEVICE_CPU};
}

void copy(const Operand &from, const Operand &to) {
  copy_matrix(static_cast<const char *>(from.data), from.strides[0], from.strides[1],
              static_cast<char *>(tensor_of(to).data), to.strides[0], to.strides[1], to.shape[0],
              to.shape[1], info(to.type).bytes());
}

// An aligned matrix in the place of an operand, and apart from every other.
class Copy {
 public:
  Copy(const Operand &original, bool is_read)
      : operand{calloc(original.shape[0] * original.shape[1] + 1, info(original.type).bytes()),
                original.type,
                {original.shape[0], original.shape[1]},
                {original.shape[1], 1}} {
    if (is_read && operand.data != nullptr) copy(original, operand);
  }
  Copy(const Copy &) = delete;
  Copy &operator=(const Copy &) = delete;
  ~Copy() { free(tensor_of(operand).data); }

  const Operand operand;
};

// It has a thread count only if WIDEN_NUM_THREADS is of no use.
widen_context usual_context() {
  static int32_t threads = 0;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    widen_error error;
    if (int32_t unused = 0; default_thread_count(unused, &error) == WIDEN_OK) return;
    threads = usable_thread_count();
    fprintf(stderr, "libwiden_blas: warning: %s. Going on with %d\n", error.message, threads);
  });
  widen_context context{};
  context.struct_size = sizeof(context);
  context.threads = threads;
  return context;
}

widen_status attempt(double alpha, const Operand &a, const Operand &b, double beta,
                     const Operand &out, widen_error &error) {
  widen_context context = usual_context();
  widen_gemm_args args{};
  args.struct_size = sizeof(args);
  args.context = &context;
  args.a = tensor_of(a);
  args.b = tensor_of(b);
  args.out = args.c = tensor_of(out);
  args.alpha = &alpha;
  args.beta = &beta;
  const widen_status status = widen_gemm(&args, &error);
  if (status != WIDEN_OUT_OF_MEMORY) return status;
  // Without memory for scratch, the reference still gives the same bits.
  context.target = WIDEN_TARGET_REFERENCE;
  return widen_gemm(&args, &error);
}

// BLAS forbids an overlap, and C a misaligned element. But no other BLAS checks, so programs do it.
widen_status attempt_through_copies(double alpha, const Operand &a, const Operand &b, double beta,
                                    const Operand &out, widen_error &error) {
  for (const Operand *input : {&a, &b}) {
    if (reinterpret_cast<uintptr_t>(input->data) % info(input->type).bytes() == 0) continue;
    const Copy aligned(*input, true);
    if (aligned.operand.data == nullptr) return fail(&error, WIDEN_OUT_OF_MEMORY, "out of memory");
    return attempt_through_copies(alpha, input == &a ? aligned.operand : a,
                                  input == &b ? aligned.operand : b, beta, out, error);
  }
  const Copy result(out, beta != 0);
  if (result.operand.data == nullptr) return fail(&error, WIDEN_OUT_OF_MEMORY, "out of memory");
  WIDEN_TRY(attempt(alpha, a, b, beta, result.operand, error));
  copy(result.operand, out);
  return WIDEN_OK;
}

__attribute__((noinline)) void multiply_checked(const void *stored_alpha, Operand a, Operand b,
                                                const void *stored_beta, const Operand &out) {
  // With no terms, even an infinite alpha counts as 0.
  const double alpha = a.shape[1] == 0 ? 0 : reference::load_double(out.type, stored_alpha);
  const double beta = reference::load_double(out.type, stored_beta);
  if (alpha == 0 && beta == 1) return;
  if (alpha == 0) a.data = b.data = nullptr;
  widen_error error;
  if (attempt(alpha, a, b, beta, out, error) == WIDEN_OK) return;
  if (out.data != nullptr && attempt_through_copies(alpha, a, b, beta, out, error) == WIDEN_OK)
    return;
  fprintf(stderr, "libwiden_blas: a product failed, so its result is NaN: %s\n", error.message);
  // The caller must not take what the output held for the result.
  double not_a_number = 0;
  reference::store_double(out.type, NAN, &not_a_number);
  if (out.data != nullptr) copy({&not_a_number, out.type, {}, {0, 0}}, out);
}

}  // namespace

void multiply(const void *alpha, const Operand &a, const Operand &b, const void *beta,
              const Operand &out) {
  const ContractFloatMode mode;
  if (!multiply_if_small(alpha, a, b, beta, out)) multiply_checked(alpha, a, b, beta, out);
}

}  // namespace widen::blas
