// Copies between a caller's layout and the dense one that a pipeline works on.
#include "runtime/ops/reduce/tiling.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace widen {

void copy_patch(Patch from, Patch to, int64_t width, int64_t count, widen_type type) {
  const int bytes = info(type).bytes();
  const auto dense = [](int64_t from_stride, int64_t to_stride, int64_t extent) {
    return from_stride == 1 && to_stride == 1 && extent >= 8;
  };
  // The inner loop takes a dense side, or else the longer one.
  if (!dense(from.step, to.step, count) &&
      (dense(from.line_stride, to.line_stride, width) || width > count)) {
    std::swap(from.line_stride, from.step);
    std::swap(to.line_stride, to.step);
    std::swap(width, count);
  }
  if (!dense(from.step, to.step, count)) {
    return copy_matrix(from.data, from.line_stride, from.step, to.data, to.line_stride, to.step,
                       width, count, bytes);
  }
  for (int64_t line = 0; line < width; ++line) {
    memcpy(to.data + line * to.line_stride * bytes, from.data + line * from.line_stride * bytes,
           count * bytes);
  }
}

Patch input_patch(const Tiling &tiling, const Tile &tile, int64_t first) {
  const View &line = tiling.call.line;
  return {tile.in + storage_bytes(line.type, line.offset_of(first, line.rank)),
          tiling.line_stride(), tiling.step()};
}

Patch pack_input(const Tiling &tiling, const Tile &tile, int64_t first, int64_t count, char *room) {
  const View &line = tiling.call.line;
  const int bytes = info(line.type).bytes();
  const int64_t run = tiling.run();
  const Patch packed = dense_patch(tiling.variant, room, tile.width, count);
  for (int64_t done = 0; done < count;) {
    const int64_t position = first + done;
    const Patch from = input_patch(tiling, tile, position);
    const Patch to{room + done * packed.step * bytes, packed.line_stride, packed.step};
    // Whole runs at one stride, if they outnumber the lines, are copied as a matrix for each line.
    int64_t runs = 0;
    if (line.rank > 1 && position % run == 0) {
      const int64_t outer = line.shape[line.rank - 2];
      runs = std::min((count - done) / run, outer - position / run % outer);
    }
    if (runs <= tile.width) {
      const int64_t part = std::min(count - done, run - position % run);
      copy_patch(from, to, tile.width, part, line.type);
      done += part;
      continue;
    }
    for (int64_t each = 0; each < tile.width; ++each) {
      copy_patch(
          {from.data + each * from.line_stride * bytes, line.strides[line.rank - 2], from.step},
          {to.data + each * to.line_stride * bytes, run * to.step, to.step}, runs, run, line.type);
    }
    done += runs * run;
  }
  return packed;
}

}  // namespace widen
