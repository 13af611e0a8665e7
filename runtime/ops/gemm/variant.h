// Which of a level's pipelines a GEMM call runs.
#pragma once

#include <optional>

#include "runtime/core/gemm_call.h"
#include "runtime/core/selection.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {

// The strides of a matrix as a pipeline takes them: 1 along an axis of extent 1.
struct Strides {
  explicit Strides(const View &view)
      : row(view.shape[view.rank - 2] == 1 ? 1 : view.strides[view.rank - 2]),
        column(view.shape[view.rank - 1] == 1 ? 1 : view.strides[view.rank - 1]) {}
  int64_t row, column;
};

// Staging pads each batch's k to whole vectors.
inline int64_t padded_k(const GemmCall &call, const Geometry &geometry) {
  const int64_t step = geometry.lanes * geometry.group;  // a power of two
  return (call.k + step - 1) & -step;
}

// Whether B is used so few times that fetching it counts for more than reusing it.
inline bool has_few_tiles(const GemmCall &call, const Geometry &geometry) {
  return call.m <= int64_t{4} * geometry.tile_rows;
}

// Of one batch's block sums.
inline int64_t block_sum_bytes(const GemmCall &call) {
  return storage_bytes(call.spec.acc, divide_up(call.k, kFloatBlock) * call.m * call.n);
}

// Whether the sums of the call's blocks could be made apart, and all kept.
bool is_long_sum(const GemmCall &call);

// Whole panels, and at least one, whose columns take up to `bytes` in all.
int64_t columns_within(int64_t bytes, int64_t column_bytes, const Geometry &geometry);

GemmVariant choose_variant(const GemmCall &call, const Selection &selection);

// The thin variant that can run the call, if that is worth while.
std::optional<GemmVariant> choose_thin_variant(const GemmCall &call, const Selection &selection);

}  // namespace widen
