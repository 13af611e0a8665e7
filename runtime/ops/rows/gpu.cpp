#include "runtime/ops/gpu.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime/gpu/session.h"
#include "runtime/tables/row_spec.h"

namespace widen::gpu {
namespace {

// In a softmax's temporary, unless one row has more.
constexpr int64_t kMostPositions = 1 << 24;

// The rows are halved until the temporary holds their positions.
widen_status run_softmax(Session &session, Launch launch) {
  const Tensor &out = launch.tensors[kRowsOut];
  const int last = out.rank - 1;
  Tensor &visible = launch.tensors[kVisibleElements];
  int64_t positions = out.shape[last] + kVisibleHead;
  visible.rank = out.rank;
  visible.strides[last] = 1;
  std::copy_n(out.shape, out.rank, visible.shape);
  int outer = -1;
  for (int axis = last - 1; axis >= 0; positions *= out.shape[axis--]) {
    visible.strides[axis] = positions;
    if (out.shape[axis] > 1) outer = axis;
  }
  if (positions > kMostPositions && outer >= 0) {
    Launch rest = launch;
    for (const RowTensor slot : {kRowsOut, kRowsIn}) {
      const int64_t half = launch.tensors[slot].shape[outer] /= 2;
      Tensor &other = rest.tensors[slot];
      other.shape[outer] -= half;
      other.data = other.at(half * other.strides[outer]);
    }
    WIDEN_TRY(run_softmax(session, launch));
    return run_softmax(session, rest);
  }
  launch.arguments.extents[1] = out.shape[last - 1];
  for (const RowVariant variant : {kFindingElements, kWholeRows}) {
    launch.variant = variant;
    WIDEN_TRY(session.launch(launch));
  }
  return WIDEN_OK;
}

}  // namespace

widen_status run_rows(const RowCall &call, const Selection &selection, const widen_context &context,
                      widen_error *error) {
  if (call.length() > kLongestRow) {
    return fail(error, WIDEN_TARGET_UNAVAILABLE,
                "a row has %" PRId64 " elements, and a GPU takes %d; use a CPU", call.length(),
                kLongestRow);
  }
  Session session(selection, context, error);
  WIDEN_TRY(session.open());
  // Each pass of a norm takes about one turn for every hundred elements.
  WIDEN_TRY(session.check_loop_turns(static_cast<double>(call.length()) / 16));
  Launch launch;
  launch.inner = 2;
  Tensor *tensors = launch.tensors;
  Tensor results;
  WIDEN_TRY(session.output(call.out, results));
  tensors[kRowsOut] = results;
  WIDEN_TRY(session.input(call.in, tensors[kRowsIn]));
  WIDEN_TRY(session.input(call.weight, tensors[kRowWeight]));
  WIDEN_TRY(session.input(call.bias, tensors[kRowBias]));
  View rows = call.out;
  if (rows.rank == 1) rows = {nullptr, rows.type, 2, {1, call.length()}, {}};
  for (Tensor *each = tensors; each < tensors + kMaxTensors; ++each) {
    if (each->present()) broadcast(*each, rows.shape, rows.rank);
  }
  launch.arguments.extents[0] = 1;
  launch.arguments.extents[1] = rows.shape[rows.rank - 2];
  launch.arguments.count = call.length();
  memcpy(&launch.arguments.alpha, &call.eps, sizeof(call.eps));
  if (call.spec.kind == kSoftmax) {
    const int64_t one_row = call.length() + kVisibleHead;
    const int64_t room =
        std::min(rows.elements() / call.length() * one_row, std::max(kMostPositions, one_row));
    WIDEN_TRY(session.temporary({nullptr, WIDEN_I32, 1, {room}, {1}}, tensors[kVisibleElements]));
  }
  WIDEN_TRY(call.spec.kind == kSoftmax ? run_softmax(session, launch) : session.launch(launch));
  return session.finish(call.out, results);
}

}  // namespace widen::gpu
