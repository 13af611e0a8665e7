// Other calls with the same result, which the pipelines run faster.
#include <initializer_list>

#include "runtime/core/pipeline_call.h"
#include "runtime/core/view.h"
#include "runtime/ops/gemm/plan.h"

namespace widen {
namespace {

// Whether the rows of the batches along `axis` lie at one stride. Their axis follows the batches'.
bool rows_continue(const GemmCall &call, const View &view, int axis) {
  return !view.present() ||
         (call.m == 1 ? fits_stride(view.strides[axis])
                      : view.strides[axis] == call.m * view.strides[call.batch_rank]);
}

bool join_batches(GemmCall &call, int axis) {
  const int64_t count = call.out.shape[axis];
  const auto by_row = {&call.a, &call.out, &call.c, &call.gate, &call.a_scale, &call.a_zero};
  const auto by_column = {&call.b, &call.bias, &call.b_scale, &call.b_zero};
  const auto continues = [&](const View *view) { return rows_continue(call, *view, axis); };
  const auto is_shared = [&](const View *view) {
    return !view->present() || view->strides[axis] == 0;
  };
  if (count == 1) return true;
  if (count * call.m > kMaxExtent - kBandRows ||
      !std::all_of(by_column.begin(), by_column.end(), is_shared) ||
      !std::all_of(by_row.begin(), by_row.end(), continues)) {
    return false;
  }
  for (View *view : by_row) {
    if (call.m == 1 && view->present()) view->strides[call.batch_rank] = view->strides[axis];
    view->shape[call.batch_rank] = count * call.m;
    view->shape[axis] = 1;
    view->strides[axis] = 0;
  }
  for (View *view : by_column) view->shape[axis] = 1;
  call.m *= count;
  call.batches /= count;
  return true;
}

void transpose(GemmCall &call) {
  std::swap(call.a, call.b);
  std::swap(call.m, call.n);
  for (View *view : {&call.a, &call.b, &call.out, &call.c, &call.gate}) {
    if (view->present()) swap_axes(*view, view->rank - 1, view->rank - 2);
  }
}

// B would be packed for only a few tiles. As the A of the transposed product it is read in place,
// and a long sum pays for transposing the output.
bool spares_packing(const Product &product) {
  const GemmCall &call = product.call;
  const Spec &kernel = product.kernel();
  const bool is_general = (kernel.m | kernel.n | kernel.a_layout | kernel.b_layout) == 0;
  const int64_t padding = round_up(call.m, product.geometry().panel_columns) - call.m;
  return is_general && kernel.a == kernel.b && reads_any_a(kernel, product.geometry()) &&
         Strides(call.b).row == 1 && call.m <= kSmallExtent && 8 * padding < call.m &&
         call.n >= 2 * call.m && call.k >= 4 * call.m;
}

}  // namespace

GemmVariant reshape_and_choose(GemmCall &call, const Selection &selection,
                               const Execution &execution) {
  const Product product{call, selection, execution};
  const Spec &kernel = product.kernel();
  if (kernel.m == 0 && kernel.a_layout != kTransposedA) {
    for (int axis = call.batch_rank - 1; call.batches > 1 && join_batches(call, axis);) --axis;
  }
  // A column's vectors would have to become a row's.
  const bool has_vectors = call.bias.present() || call.a_scale.present() ||
                           call.b_scale.present() || call.a_zero.present() || call.b_zero.present();
  if (call.m <= kMostFewRows || has_vectors || call.packed.present() ||
      selection.tuning.variant != 0) {
    return choose_variant(product);
  }
  if (spares_packing(product)) {
    transpose(call);
  } else if (gains_by_transposing(kernel, selection.code->geometry, call.n)) {
    transpose(call);
    // Only the few-rows variants are free of the kernel's own shape and layouts.
    if (const auto variant = choose_few_rows_variant(product)) return *variant;
    transpose(call);
  }
  return choose_variant(product);
}

}  // namespace widen
