#include "runtime/reference/gemm.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "runtime/reference/activation.h"
#include "runtime/reference/blocks.h"
#include "runtime/reference/convert.h"
#include "runtime/reference/fma.h"

namespace widen::reference {
namespace {

constexpr int64_t kBlock = 256;
// Outputs are summed in squares of this size, only so that each operand is decoded less often.
constexpr int64_t kSquare = 16;

const char *element(const View &matrix, int64_t batch, int64_t row, int64_t column) {
  const int axes = matrix.rank - 2;
  return matrix.at(matrix.offset_of(batch, axes) + row * matrix.strides[axes] +
                   column * matrix.strides[axes + 1]);
}

const char *element(const View &vector, int64_t batch, int64_t index) {
  const int axes = vector.rank - 1;
  return vector.at(vector.offset_of(batch, axes) + index * vector.strides[axes]);
}

// An element as a Value, rounded once if it must be.
template <typename Value>
Value load(widen_type type, const void *at) {
  return is_integer(type) ? static_cast<Value>(load_integer(type, at))
                          : static_cast<Value>(load_double(type, at));
}

template <typename Value>
Value load_or(const View &vector, int64_t batch, int64_t index, Value absent) {
  return vector.present() ? load<Value>(vector.type, element(vector, batch, index)) : absent;
}

// Steps 3 to 5 of the epilogue. `with_integers`: an integer C or bias has not been added yet.
template <typename Float>
void finish_in_floats(const GemmCall &call, int64_t batch, int64_t m, int64_t n, Float value,
                      bool with_integers, void *out) {
  const auto adds = [&](const View &view) {
    return view.present() && (with_integers || is_float(view.type));
  };
  value *= static_cast<Float>(call.scale);
  value *= load_or<Float>(call.a_scale, batch, m, 1);
  value *= load_or<Float>(call.b_scale, batch, n, 1);
  value *= static_cast<Float>(call.alpha);
  if (adds(call.c)) {
    value += static_cast<Float>(call.beta) * load<Float>(call.c.type, element(call.c, batch, m, n));
  }
  if (adds(call.bias)) value += load_or<Float>(call.bias, batch, n, 0);
  value = activate(call.spec.activation, value);
  if (call.gate.present()) value *= load<Float>(call.gate.type, element(call.gate, batch, m, n));
  if (value < call.clamp_min) value = static_cast<Float>(call.clamp_min);
  if (value > call.clamp_max) value = static_cast<Float>(call.clamp_max);
  store_double(call.out.type, value, out, call.out_zero);
}

template <typename Sum>
void finish(const GemmCall &call, int64_t batch, int64_t m, int64_t n, Sum sum) {
  void *out = const_cast<char *>(element(call.out, batch, m, n));
  if constexpr (std::is_floating_point_v<Sum>) {
    finish_in_floats(call, batch, m, n, sum, true, out);
  } else {
    __int128 exact = sum;
    if (is_integer(call.bias.type)) exact += load_or<int64_t>(call.bias, batch, n, 0);
    if (is_integer(call.c.type)) exact += load_integer(call.c.type, element(call.c, batch, m, n));
    auto value = static_cast<int64_t>(std::clamp<__int128>(exact, INT64_MIN, INT64_MAX));
    switch (epilogue_type(call.spec)) {
      case WIDEN_F32:
        return finish_in_floats(call, batch, m, n, static_cast<float>(value), false, out);
      case WIDEN_F64:
        return finish_in_floats(call, batch, m, n, static_cast<double>(value), false, out);
      default:
        if (call.spec.activation == WIDEN_ACTIVATION_RELU) value = std::max<int64_t>(value, 0);
        value = std::clamp(value, call.integer_min, call.integer_max);
        store_integer(call.out.type, value, out, call.out_zero);
    }
  }
}

template <typename Sum>
Sum multiply_add(Sum a, Sum b, Sum sum) {
  if constexpr (std::is_floating_point_v<Sum>) {
    return fma(a, b, sum);
  } else {
    return a * b + sum;
  }
}

WeightGroup group_of_b(const GemmCall &call, int64_t batch, int64_t k, int64_t column) {
  if (!call.packed.present()) return {call.b.type, element(call.b, batch, k, column), k};
  char record[kLargestRecordBytes];
  call.packed.read_record(k, column, record);
  return {call.b.type, record, k};
}

// Adds one group to a block's sum.
float add_group(const GemmCall &call, const float *a, const RoundedGroup &rounded,
                const WeightGroup &b, float sum) {
  if (call.spec.quantize_a == 0) {
    for (int k = 0; k < kGroupLength; ++k) sum = fma(a[k], b.weight(k), sum);
    return sum;
  }
  int products = 0;
  int sum_of_a = 0;
  for (int k = 0; k < kGroupLength; ++k) {
    products += rounded.q[k] * b.code(k);
    sum_of_a += rounded.q[k] * b.offset_factor(k);
  }
  sum = fma(static_cast<float>(products), rounded.step * b.scale, sum);
  if (!block_format(call.b.type).has_offset()) return sum;
  return fma(rounded.step * static_cast<float>(sum_of_a), b.offset, sum);
}

void multiply_square_of_blocks(const GemmCall &call, int64_t batch, int64_t top, int64_t left) {
  const int64_t rows = std::min(kSquare, call.m - top);
  const int64_t columns = std::min(kSquare, call.n - left);
  float total[kSquare][kSquare] = {};
  for (int64_t first = 0; first < call.k; first += kBlock) {
    float block[kSquare][kSquare] = {};
    for (int64_t k = first; k < std::min(first + kBlock, call.k); k += kGroupLength) {
      WeightGroup b[kSquare];
      for (int64_t j = 0; j < columns; ++j) b[j] = group_of_b(call, batch, k, left + j);
      for (int64_t i = 0; i < rows; ++i) {
        float a[kGroupLength];
        for (int each = 0; each < kGroupLength; ++each)
          a[each] = load<float>(call.a.type, element(call.a, batch, top + i, k + each));
        const RoundedGroup rounded(a);
        for (int64_t j = 0; j < columns; ++j)
          block[i][j] = add_group(call, a, rounded, b[j], block[i][j]);
      }
    }
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) total[i][j] += block[i][j];
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) finish(call, batch, top + i, left + j, total[i][j]);
  }
}

template <typename Sum>
void multiply_square(const GemmCall &call, int64_t batch, int64_t top, int64_t left) {
  const int64_t rows = std::min(kSquare, call.m - top);
  const int64_t columns = std::min(kSquare, call.n - left);
  Sum total[kSquare][kSquare] = {};
  // Either batch or call.reduced - 1 is 0.
  for (int64_t source = batch; source < batch + call.reduced && call.k > 0; ++source) {
    for (int64_t first = 0; first < call.k; first += kBlock) {
      Sum block[kSquare][kSquare] = {};
      for (int64_t k = first; k < std::min(first + kBlock, call.k); ++k) {
        Sum b[kSquare];
        for (int64_t j = 0; j < columns; ++j) {
          const char *at = call.packed.present() ? call.packed.at(k, left + j)
                                                 : element(call.b, source, k, left + j);
          b[j] = load<Sum>(call.b.type, at) - load_or<Sum>(call.b_zero, batch, left + j, 0);
        }
        for (int64_t i = 0; i < rows; ++i) {
          const Sum a = load<Sum>(call.a.type, element(call.a, source, top + i, k)) -
                        load_or<Sum>(call.a_zero, batch, top + i, 0);
          for (int64_t j = 0; j < columns; ++j) block[i][j] = multiply_add(a, b[j], block[i][j]);
        }
      }
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0; j < columns; ++j) total[i][j] += block[i][j];
      }
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) finish(call, batch, top + i, left + j, total[i][j]);
  }
}

}  // namespace

widen_status gemm(const GemmCall &call, const Execution &execution, widen_error *error) {
  // An i32 sum has been checked to fit, so it has the same value in i64.
  const auto multiply = is_block(call.b.type)        ? multiply_square_of_blocks
                        : call.spec.acc == WIDEN_F32 ? multiply_square<float>
                        : call.spec.acc == WIDEN_F64 ? multiply_square<double>
                                                     : multiply_square<int64_t>;
  const int64_t down = divide_up(call.m, kSquare);
  const int64_t across = divide_up(call.n, kSquare);
  const auto task = [&](int64_t index, Workspace) {
    multiply(call, index / across / down, index / across % down * kSquare,
             index % across * kSquare);
    return true;
  };
  const double work =
      static_cast<double>(call.out.elements()) * static_cast<double>(call.k * call.reduced + 1);
  return execution.run(call.batches * down * across, execution.threads_for(work, 1 << 16), 0, task,
                       error);
}

}  // namespace widen::reference
