#include <algorithm>

#include "runtime/core/gpu_calls.h"
#include "runtime/core/pipeline_call.h"
#include "runtime/ops/entry_points.h"
#include "runtime/reference/activation.h"
#include "runtime/reference/blocks.h"
#include "runtime/reference/convert.h"
#include "runtime/system/float_mode.h"

namespace widen {
namespace {

// A task converts up to this many elements, which with their copies stay in L2.
constexpr int64_t kTaskElements = 16384;
// Shorter rows are gathered, so that the vectors are full.
constexpr int64_t kShortRow = 16;

// One tensor's part in a tile. The pipeline takes contiguous rows, so a tensor that is not direct
// passes through the workspace.
struct Side {
  char *data;
  widen_type type;
  int64_t row_stride, column_stride;
  bool is_direct;

  char *at(int64_t row, int64_t column) const {
    return data + storage_bytes(type, row * row_stride + column * column_stride);
  }
};

// An absent gate repeats `in`, and is not read.
struct Tile {
  int64_t rows, columns;
  Side in, gate, out;
};

// The group that starts at this column, from a block format or to one.
void cast_group(const Tile &tile, int64_t row, int64_t column) {
  const auto &[rows, columns, in, gate, out] = tile;
  if (is_block(in.type)) {
    const reference::WeightGroup group(in.type, in.at(row, column), column);
    for (int64_t k = column; k < column + kGroupLength; ++k)
      reference::store_double(out.type, group.weight(k), out.at(row, k));
    return;
  }
  float values[kGroupLength];
  for (int k = 0; k < kGroupLength; ++k)
    reference::convert(in.type, in.at(row, column + k), WIDEN_F32, &values[k]);
  reference::write_record(out.type, values, out.at(row, column));
}

void cast_element(const Spec &spec, const Tile &tile, int64_t row, int64_t column) {
  const auto load = [&](const Side &side) {
    return static_cast<float>(reference::load_double(side.type, side.at(row, column)));
  };
  char *out = tile.out.at(row, column);
  if (spec.activation == 0 && spec.gate == 0)
    return reference::convert(spec.in, tile.in.at(row, column), spec.out, out);
  const float value = reference::activate(spec.activation, load(tile.in));
  reference::store_double(spec.out, spec.gate != 0 ? value * load(tile.gate) : value, out);
}

void cast_with_reference(const Spec &spec, const Tile &tile) {
  const bool in_groups = has_block_format(spec);
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; column += in_groups ? kGroupLength : 1)
      in_groups ? cast_group(tile, row, column) : cast_element(spec, tile, row, column);
  }
}

void copy_tile(const Tile &tile, const Side &from, const Side &to) {
  copy_matrix(from.data, from.row_stride, from.column_stride, to.data, to.row_stride,
              to.column_stride, tile.rows, tile.columns, info(to.type).bytes());
}

bool cast_with_pipeline(const Spec &spec, const Spec &kernel, Pipeline pipeline, const Tile &tile,
                        Workspace workspace) {
  const int64_t count = tile.rows * tile.columns;
  const auto contiguous = [&](const Side &side, bool is_input) {
    if (side.is_direct) return side;
    const Side copy{workspace.take(storage_bytes(side.type, count)), side.type, tile.columns, 1,
                    false};
    if (is_input) copy_tile(tile, side, copy);
    return copy;
  };
  const Side in = contiguous(tile.in, true);
  const Side gate = spec.gate != 0 ? contiguous(tile.gate, true) : in;
  const Side out = contiguous(tile.out, false);
  const int64_t height = in.is_direct || gate.is_direct || out.is_direct ? tile.rows : 1;
  PipelineCall call(workspace);
  const auto add = [&](const Side &side) {
    call.buffer(side.data, {{buffer_extent(side.type, count / height), 1},
                            {height, buffer_extent(side.type, side.row_stride)}});
  };
  add(in);
  if (kernel.gate != 0) {
    add(gate);
    call.scalar(spec.gate != 0);
  }
  add(out);
  if (!call.run(pipeline)) return false;
  if (!out.is_direct) copy_tile(tile, out, tile.out);
  return true;
}

// Leaves the fewest axes that cover all three, of which the last is the innermost of out. With a
// block format, it only makes the records' axis the last.
void simplify(CastCall &call) {
  if (!call.gate.present()) call.gate = call.in;
  if (call.record_axis >= 0) {
    for (View *view : {&call.in, &call.gate, &call.out})
      swap_axes(*view, call.record_axis, view->rank - 1);
    return;
  }
  View order = call.out;
  sort_axes(order, call.gate);
  sort_axes(call.out, call.in);
  join_axes({&call.out, &call.in, &call.gate});
}

widen_status run_cast(CastCall &call, const Spec &kernel, Pipeline pipeline,
                      const Execution &execution, widen_error *error) {
  simplify(call);
  const int rank = call.out.rank;
  const int64_t columns = call.out.shape[rank - 1];
  const int64_t rows = rank > 1 ? call.out.shape[rank - 2] : 1;
  const auto side_of = [&](const View &view) {
    Side side{view.data, view.type, rank > 1 ? view.strides[rank - 2] : 0, view.strides[rank - 1],
              false};
    side.is_direct =
        is_block(side.type) || (side.column_stride == 1 && fits_stride(side.row_stride) &&
                                (columns >= kShortRow || rows == 1));
    return side;
  };
  const Tile whole{rows, columns, side_of(call.in), side_of(call.gate), side_of(call.out)};
  // A transposed input is read in whole cache lines only if a tile has many rows.
  const int64_t least_height =
      whole.in.is_direct && whole.gate.is_direct ? 1 : std::min<int64_t>(rows, 64);
  const Side &blocks = is_block(whole.in.type) ? whole.in : whole.out;
  const int64_t record = info(blocks.type).record_elements;
  const int64_t width = std::min(columns, kTaskElements / least_height / record * record);
  // Records are never copied, so rows of them that lie too far apart go one at a time.
  const bool are_far = record > 1 && !fits_stride(storage_bytes(blocks.type, blocks.row_stride));
  const int64_t height = are_far ? 1 : std::min(rows, kTaskElements / width);
  const int64_t across = divide_up(columns, width);
  const int64_t down = divide_up(rows, height);

  const auto task = [&](int64_t index, Workspace workspace) {
    const int64_t column = index % across * width;
    const int64_t row = index / across % down * height;
    const auto part = [&](Side side, const View &view) {
      side.data = view.at(view.offset_of(index / across / down, std::max(rank - 2, 0)));
      side.data = side.at(row, column);
      return side;
    };
    const Tile tile{std::min(height, rows - row), std::min(width, columns - column),
                    part(whole.in, call.in), part(whole.gate, call.gate),
                    part(whole.out, call.out)};
    if (pipeline != nullptr)
      return cast_with_pipeline(call.spec, kernel, pipeline, tile, workspace);
    cast_with_reference(call.spec, tile);
    return true;
  };
  const auto copy_bytes = [&](const Side &side) {
    return side.is_direct ? 0
                          : round_up(storage_bytes(side.type, width * height), kScratchAlignment);
  };
  const int64_t elements = call.out.elements();
  const double grain =
      call.spec.activation > WIDEN_ACTIVATION_RELU ? kTaskElements : 4 * kTaskElements;
  return execution.run(elements / columns / rows * across * down,
                       execution.threads_for(static_cast<double>(elements), grain),
                       copy_bytes(whole.in) + (call.spec.gate != 0 ? copy_bytes(whole.gate) : 0) +
                           copy_bytes(whole.out),
                       task, error);
}

}  // namespace

widen_status cast(const Library &library, const widen_cast_args *given, widen_error *error) {
  const ContractFloatMode mode;
  widen_cast_args args;
  WIDEN_TRY(read_sized(given, args, "widen_cast_args", error));
  Execution execution;
  WIDEN_TRY(execution.prepare(args.context, error));
  CastCall call;
  auto &[spec, in, gate, out, record_axis] = call;
  WIDEN_TRY(check_cast(args, call, error));
  if (out.elements() == 0) return WIDEN_OK;

  widen_target target = execution.context().target;
  WIDEN_TRY(follow_device(in, "in", target, error));
  WIDEN_TRY(follow_device(gate, "gate", target, error));
  WIDEN_TRY(follow_device(out, "out", target, error));
  Selection selection;
  WIDEN_TRY(select_kernel(library, spec, target, selection, error, execution.context()));
  if (is_block(out.type) && in.device == WIDEN_DEVICE_CPU)
    WIDEN_TRY(check_scales_fit(in, out.type, record_axis, execution, error));
  if (const auto *gpu = selection.gpu())
    return gpu->cast(call, selection, execution.context(), error);
  Pipeline pipeline = nullptr;
  if (selection.code != nullptr) WIDEN_TRY(selection.pipeline(spec.activation, pipeline, error));
  return run_cast(call, selection.kernel->spec, pipeline, execution, error);
}

}  // namespace widen
