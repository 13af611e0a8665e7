#include "apps/tune/space.h"

#include <algorithm>

#include "runtime/tables/gemm_variants.h"

namespace widen::tune {

const Space *find_space(Kind kind) {
  switch (kind) {
    case kGemm: return &gemm_space();
    case kReduce: return &reduce_space();
    case kAttention: return &attention_space();
    default: return nullptr;
  }
}

const Space &space_of(Kind kind) {
  if (const Space *space = find_space(kind)) return *space;
  throw std::invalid_argument(std::string("a ") + kKindNames[kind] + " has nothing to tune");
}

Values sizes(int64_t least, int64_t step, int64_t most, int64_t extent) {
  Values values;
  for (int64_t size = least; extent > least && size <= most && size / step < extent; size *= step) {
    values.push_back(std::to_string(size));
  }
  return values;
}

ShapeRange with_like_rows(ShapeRange range) {
  const int64_t rows = range.usual.extents[0];
  const bool are_few = rows <= kMostFewRows;
  range.least.extents[0] = are_few ? rows / 2 + 1 : std::max<int64_t>(rows / 2, kMostFewRows + 1);
  range.most.extents[0] = are_few ? rows : 2 * rows;
  return range;
}

void narrow(std::initializer_list<std::pair<harness::Tensor *, int>> axes, int64_t most,
            harness::Random &random) {
  const int64_t extent = axes.begin()->first->shape().end()[axes.begin()->second];
  const int64_t count = std::min(extent, most);
  // Edges are where schedules go wrong.
  const int64_t first = random.one_in(3) ? extent - count : random.between(0, extent - count);
  for (const auto &[tensor, axis] : axes) {
    if (tensor->rank() >= -axis) *tensor = tensor->slice(axis, first, count);
  }
}

}  // namespace widen::tune
