#include <algorithm>

#include "runtime/core/overlap.h"
#include "runtime/gpu/session.h"
#include "runtime/ops/gpu.h"
#include "runtime/tables/block_formats.h"

namespace widen::gpu {
namespace {

widen_status place_b(const GemmCall &call, widen_device device, Session &session, Launch &launch) {
  Tensor &b = launch.tensors[kB];
  if (!call.packed.present()) {
    WIDEN_TRY(session.input(call.b, b));
    launch.arguments.panel_stride = kPanelColumns * b.strides[b.rank - 1];
    return WIDEN_OK;
  }
  const PackedHeader &header = call.packed.header;
  View panels =
      byte_range(call.packed.data + sizeof(header), header.panels() * header.panel_elements());
  panels.type = header.type;
  if (call.packed.on_device) panels.device = device;
  WIDEN_TRY(session.input(panels, b));
  char *const data = b.data;
  static_cast<View &>(b) = call.b;
  b.data = data;
  b.strides[b.rank - 2] = kPanelColumns;
  b.strides[b.rank - 1] = 1;
  launch.arguments.panel_stride = header.panel_elements();
  return WIDEN_OK;
}

widen_status place_records(const GemmCall &call, widen_device device, Session &session,
                           Launch &launch) {
  const BlockFormat &format = block_format(call.b.type);
  const PackedHeader &header = call.packed.header;
  const int k_axis = call.b.rank - 2;
  Tensor &words = launch.tensors[kB];
  Tensor &loose = launch.tensors[kLoose];
  Arguments &arguments = launch.arguments;
  if (!call.packed.present()) {
    WIDEN_TRY(session.input(as_bytes(call.b, k_axis), words));
    words.strides[k_axis] = info(format.type).bytes();
    loose = words;
    words.data += format.words_at();
    loose.data += format.scale_at;
    arguments.word_stride = 4;
    arguments.panel_stride = arguments.loose_panel_stride =
        kBlockPanelColumns * words.strides[k_axis + 1];
    return WIDEN_OK;
  }
  View all = byte_range(call.packed.data, header.size());
  if (call.packed.on_device) all.device = device;
  Tensor placed;
  WIDEN_TRY(session.input(all, placed));
  const int64_t records = call.k / info(format.type).record_elements;
  const auto part = [&](Tensor &tensor, int64_t offset, int64_t column_stride, int64_t bytes) {
    tensor = {as_bytes(call.b, k_axis), placed.begin, placed.end};
    tensor.data = placed.data + offset;
    tensor.strides[k_axis] = kBlockPanelColumns * bytes;
    tensor.strides[k_axis + 1] = column_stride;
    return records * tensor.strides[k_axis];
  };
  arguments.word_stride = int64_t{4} * kBlockPanelColumns;
  arguments.panel_stride = part(words, header.words_offset(0, 0), 4, int64_t{4} * format.words());
  arguments.loose_panel_stride =
      part(loose, header.loose_offset(0, 0), format.loose_bytes(), format.loose_bytes());
  return WIDEN_OK;
}

// Puts the rounded A in the place of A. Rows that are broadcast are rounded once.
widen_status round_a(const GemmCall &call, Session &session, Tensor &a) {
  const int k_axis = a.rank - 1;
  Launch launch;
  launch.variant = kRounding;
  launch.inner = 2;
  launch.tensors[kA] = a;
  View rounded = a;
  rounded.type = WIDEN_I64;
  rounded.strides[k_axis] = 1;
  int64_t words = rounded.shape[k_axis] = call.k / kGroupLength * kRoundedWords;
  for (int axis = k_axis - 1; axis >= 0; --axis) {
    if (a.strides[axis] == 0) rounded.shape[axis] = launch.tensors[kA].shape[axis] = 1;
    rounded.strides[axis] = a.strides[axis] == 0 ? 0 : words;
    words *= rounded.shape[axis];
  }
  WIDEN_TRY(session.temporary(rounded, a));
  launch.tensors[kOut] = a;
  std::copy_n(call.a.shape, k_axis, a.shape);
  launch.arguments.extents[0] = call.k / kGroupLength;
  launch.arguments.extents[1] = rounded.shape[k_axis - 1];
  return session.launch(launch);
}

// The kernel walks the batches of a sum itself, so A and B are left as matrices.
void take_reduced_axes(const GemmCall &call, Launch &launch) {
  const int axes = call.k > 0 && call.spec.batch_reduce != 0 ? call.batch_rank : 0;
  for (int at = 0; at < kMaxBatchRank; ++at) {
    const int axis = axes - 1 - at;
    auto &reduced = launch.arguments.reduced_axes[at];
    reduced.extent = axis >= 0 ? call.a.shape[axis] : 1;
    if (axis < 0) continue;
    for (const int operand : {0, 1}) {
      Tensor &tensor = launch.tensors[kA + operand];
      reduced.strides[operand] = tensor.strides[axis];
      tensor.shape[axis] = 1;
    }
  }
  merge_axes(launch.tensors + kA, 2, axes);
  launch.arguments.batches = call.reduced;
}

void set_scalars(const GemmCall &call, const Spec &kernel, Arguments &arguments) {
  arguments.scale = scalar_bits(kernel, call.scale);
  arguments.alpha = scalar_bits(kernel, call.alpha);
  arguments.beta = scalar_bits(kernel, call.beta);
  arguments.clamp_min = scalar_bits(kernel, call.clamp_min, call.integer_min);
  arguments.clamp_max = scalar_bits(kernel, call.clamp_max, call.integer_max);
  arguments.out_zero = call.out_zero;
  arguments.steps = steps_of(call);
}

// Of a thread, at most.
double loop_turns(const GemmCall &call) {
  const bool tiled = gemm_variant(call.m) == kTiled;
  const int step_length = call.spec.quantize_a != 0 || sums_bytes(call.spec) ? 4 : 1;
  const int64_t runs = divide_up(call.k, kFloatBlock * (tiled ? 1 : kFewRowsBlocks));
  const int64_t steps = std::min(divide_up(call.k, step_length), runs * kFloatBlock / step_length);
  // No tile spends more than these on staging a run and adding it to the totals.
  const int64_t other_turns = runs * (tiled && step_length > 1 ? 60 : 140);
  return static_cast<double>(call.reduced) * static_cast<double>(steps + other_turns);
}

widen_status place_operands(const GemmCall &call, widen_device device, Session &session,
                            Launch &launch) {
  Tensor &a = launch.tensors[kA];
  const Tensor &b = launch.tensors[kB];
  int64_t *runs = launch.arguments.runs;
  WIDEN_TRY(session.input(call.a, a));
  runs[0] = runs_of(a, a.rank - 1, call.k, a.rank - 2, call.m);
  if (is_block(call.b.type)) {
    WIDEN_TRY(place_records(call, device, session, launch));
    return call.spec.quantize_a != 0 ? round_a(call, session, a) : WIDEN_OK;
  }
  WIDEN_TRY(place_b(call, device, session, launch));
  runs[1] = runs_of(b, b.rank - 2, call.k, b.rank - 1, call.packed.present() ? 0 : call.n);
  return WIDEN_OK;
}

}  // namespace

widen_status run_gemm(const GemmCall &call, const Selection &selection,
                      const widen_context &context, widen_error *error) {
  Session session(selection, context, error);
  WIDEN_TRY(session.open());
  WIDEN_TRY(session.check_loop_turns(loop_turns(call)));
  Launch launch;
  launch.variant =
      gemm_variant(call.m, call.spec.order == WIDEN_ORDER_ANY && selection.code->has(kAnyOrder));
  launch.inner = 2;
  Tensor *tensors = launch.tensors;
  WIDEN_TRY(session.output(call.out, tensors[kOut]));
  WIDEN_TRY(session.input(call.c, tensors[kC]));
  WIDEN_TRY(session.input(call.gate, tensors[kGate]));
  int slot = kBias;
  for (const View *vector :
       {&call.bias, &call.a_scale, &call.b_scale, &call.a_zero, &call.b_zero}) {
    WIDEN_TRY(
        session.input(vector->present() ? with_axis(*vector, 1, 0) : *vector, tensors[slot++]));
  }
  const widen_device device =
      selection.code->target == WIDEN_TARGET_CUDA ? WIDEN_DEVICE_CUDA : WIDEN_DEVICE_VULKAN;
  if (call.k > 0) WIDEN_TRY(place_operands(call, device, session, launch));
  take_reduced_axes(call, launch);
  set_scalars(call, selection.kernel->spec, launch.arguments);
  launch.arguments.extents[0] = call.n;
  launch.arguments.extents[1] = call.m;
  launch.arguments.count = call.k;
  WIDEN_TRY(session.launch(launch));
  return session.finish(call.out, tensors[kOut]);
}

}  // namespace widen::gpu
