#include "runtime/ops/reduce/tiling.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/core/pipeline_call.h"
#include "runtime/core/view.h"

namespace widen {
namespace {

// Enough work for one pipeline call to hide its cost, and little enough to stay in L2 if packed.
constexpr int64_t kElementsPerCall = 131072;
// Packed input, and the running sums of a cumsum, should stay in L1.
constexpr int64_t kElementsInL1 = 4096;
// Below this many elements, a line fills too few vectors to be worth a copy that keeps it whole.
constexpr int64_t kShortLine = 64;
// A core reads several streams faster than one only if they are long.
constexpr int64_t kLeastSearchBytes = 1 << 20;
constexpr int64_t kMostSearchBytes = 16 << 20;
constexpr double kBytesPerThread = 256 * 1024;

void simplify(ReduceCall &call) {
  sort_axes(call.lines, call.out);
  join_axes(call.lines, call.out);
  call.line.data = call.lines.data;
  View unused = call.line;
  const widen_reduce_op op = call.spec.op;
  if (!order_matters(call.spec) && !finds_index(op) && op != WIDEN_REDUCE_CUMSUM) {
    sort_axes(call.line, unused);
  }
  join_axes(call.line, unused);
  call.lines.data = call.line.data;
}

// The densest axis that fills a vector, or else the longest.
int best_tile_axis(const View &lines, int64_t vector) {
  for (int axis = lines.rank - 1; axis >= 0; --axis) {
    if (lines.shape[axis] >= vector && lines.strides[axis] != 0) return axis;
  }
  return static_cast<int>(std::max_element(lines.shape, lines.shape + lines.rank) - lines.shape);
}

}  // namespace

Tiling::Tiling(const ReduceCall &checked, const Selection &selection, const Execution &execution)
    : call(checked),
      length(checked.line.elements()),
      vector(selection.code->geometry.lanes),
      wide_vector(selection.code->geometry.panel_columns) {
  const double elements = static_cast<double>(call.lines.elements()) * static_cast<double>(length);
  threads = execution.threads_for(storage_bytes(call.spec.in, elements), kBytesPerThread);
  const Tuning &tuning = selection.tuning;
  if (tuning.threads != 0) threads = std::min(tuning.threads, execution.threads());
  simplify(call);
  choose_walk(tuning);
  choose_width(tuning);
  choose_chunk(tuning);
  if (selects(call.spec.op) && tuning.elements == 0) choose_search();
}

void Tiling::choose_walk(const Tuning &tuning) {
  const bool scans = call.spec.op == WIDEN_REDUCE_CUMSUM;
  interleaved = !scans && line_stride() == 1 && step() == extent() && run() >= kBlock &&
                extent() > 1 && extent() < 2 * vector && tuning.variant == 0;
  if (interleaved) return;

  const int axis = best_tile_axis(call.lines, vector);
  swap_axes(call.lines, axis, call.lines.rank - 1);
  swap_axes(call.out, axis, call.out.rank - 1);
  if (!scans && call.line.rank == 1 && step() == 1 && line_stride() == length && length > 1 &&
      length <= kTransposedLength && storage_bytes(call.spec.in, length) <= kTransposedBytes &&
      extent() >= kLastTransposedLines && tuning.variant == 0) {
    variant = kTransposed;
    vector = wide_vector = kLastTransposedLines;
    return;
  }
  const bool many_lines = extent() >= vector;
  const bool long_runs = run() >= block_shape(call.spec, kAlong).lanes;
  const bool in_place = step() == 1 && fits_stride(line_stride());
  bool down = !(in_place && long_runs) && (length < kShortLine || line_stride() < std::abs(step()));
  if (tuning.variant != 0) down = tuning.variant == 1 + kDown;
  if (many_lines && down) variant = kDown;
  if (variant == kAlong && in_place && (long_runs || !many_lines)) return;
  packed = variant == kAlong || line_stride() != 1 || !fits_stride(step());
  if (variant == kDown && !scans && length <= kRadix && extent() >= wide_vector) {
    variant = kShort;
    vector = wide_vector;
    packed = packed || call.line.rank > 1;
  }
}

// Whole lines that are read in place form one stream, which the work between two calls interrupts.
int64_t Tiling::elements_per_call() const {
  const bool streams = variant == kAlong && !packed && !interleaved && length <= kElementsPerCall;
  if (!streams) return kElementsPerCall;
  return std::clamp(call.lines.elements() * length / tasks(), kElementsPerCall,
                    8 * kElementsPerCall);
}

void Tiling::choose_width(const Tuning &tuning) {
  const bool scans = call.spec.op == WIDEN_REDUCE_CUMSUM;
  if (interleaved) {
    width = extent();
  } else if (variant == kAlong) {
    // Lines that share cache lines are copied together.
    const int64_t least = packed && line_stride() < std::abs(step()) ? 16 : 1;
    const int64_t elements = packed || scans ? kElementsInL1 : elements_per_call();
    width = std::clamp<int64_t>(elements / length, least, 1024);
    if (tuning.lines != 0) width = tuning.lines;
  } else {
    // Rows should be long streams, whole if possible, while a bundle of their lanes stays in L2.
    int64_t most = call.spec.acc == WIDEN_F64 || scans ? 4096 : 8192;
    if (packed || run() < std::min<int64_t>(length, kBlock)) {
      most = std::clamp<int64_t>(kElementsInL1 / length, 256, most);
    }
    // Threads cannot share a short line, and share a cumsum's only at a price.
    if (scans || length <= kBlock) most = std::clamp<int64_t>(extent() / threads, 256, most);
    if (tuning.lines != 0) most = tuning.lines;
    width = round_up(divide_up(extent(), divide_up(extent(), most)), std::max(vector, wide_vector));
  }
  width = std::min(width, extent());
  const int64_t narrowest = variant == kAlong ? 1 : vector;
  tiles_across = (extent() - narrowest) / width + 1;
  widest = std::max(width, extent() - (tiles_across - 1) * width);
}

void Tiling::choose_chunk(const Tuning &tuning) {
  if (call.spec.op == WIDEN_REDUCE_CUMSUM) {
    chunk = block = int64_t{1} << (4 * scan_levels(variant));
    return;
  }
  block = block_shape(call.spec, variant).size();
  // Longer blocks leave less to merge, but more to copy at the end of a run.
  if (interleaved) block = order_matters(call.spec) || run() < 64 * kBlock ? kBlock : 8 * kBlock;
  // Where kDown may choose, a block is short if it is copied, or if threads would lack work.
  const bool copies = packed || call.line.rank > 1;
  while (variant == kDown && block > kBlock &&
         (copies || (threads > 1 && tiles() * divide_up(length, block) < 2 * threads))) {
    block /= 2;
  }
  // A line that fits is taken whole, since the prefetcher is slow to pick up a broken stream.
  chunk = block;
  const int64_t most = tuning.elements != 0 ? tuning.elements : elements_per_call();
  while (chunk < length && std::min(chunk * kRadix, length) * width <= most) {
    chunk *= kRadix;
  }
  // For the same reason, a very long line that is read in place gets fewer calls.
  const bool streams = variant == kAlong && !packed && !interleaved;
  if (streams && length / kRadix >= chunk * kTasksPerThread * threads) chunk *= kRadix;
}

void Tiling::choose_search() {
  if (variant != kAlong || packed || interleaved || call.line.rank > 1 || width > 1) return;
  const int64_t bytes = storage_bytes(call.spec.in, length);
  const int64_t chunks = std::max(divide_up(tasks(), tiles()), divide_up(bytes, kMostSearchBytes));
  searches = bytes / chunks >= kLeastSearchBytes;
  if (searches) chunk = round_up(divide_up(length, chunks), kPeakLines * block);
}

Tile Tiling::tile(int64_t index) const {
  const int axis = call.lines.rank - 1;
  const int64_t others = tiles() / tiles_across;
  // Consecutive tiles should be neighbours in memory.
  const bool across_first = axis == 0 || line_stride() < call.lines.strides[axis - 1];
  const int64_t across = across_first ? index % tiles_across : index / others;
  const int64_t other = across_first ? index / tiles_across : index % others;
  const int64_t first = across * width;
  return {call.lines.at(call.lines.offset_of(other, axis) + first * line_stride()),
          call.out.at(call.out.offset_of(other, axis) + first * out_stride()),
          across == tiles_across - 1 ? extent() - first : width};
}

}  // namespace widen
