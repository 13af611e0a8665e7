// The reference's sums against arithmetic on 128-bit integers.
#include <algorithm>
#include <cmath>

#include "tests/support/support.h"

namespace widen::test {
namespace {

using Wide = __int128;

// Whole numbers stand for floats: without overflow or underflow, a power of two changes nothing.
Wide rounded(Wide value, int digits) {
  if (value < 0) return -rounded(-value, digits);
  Wide unit = 1;
  while (value / unit >> digits != 0) unit *= 2;
  const Wide rest = value % unit;
  const bool up = 2 * rest > unit || (2 * rest == unit && value / unit % 2 == 1);
  return value - rest + (up ? unit : 0);
}

int digits_of(widen_type type) {
  return is_float(type) ? info(type).fraction_bits() + 1 : info(type).value_bits - 1;
}

// Whole numbers that use every digit of the type.
Tensor whole_numbers(widen_type type, const Shape &shape, Random &random) {
  const int64_t largest = (int64_t{1} << digits_of(type)) - 1;
  std::vector<double> values(element_count(shape));
  for (double &value : values) {
    value = static_cast<double>(random.between(-largest, largest));
    if (is_float(type)) value = std::ldexp(value, static_cast<int>(random.between(0, 3)));
  }
  return tensor_of(type, shape, values);
}

Tensor reference_result(const GemmProblem &gemm) {
  return Judge(gemm).expected();
}

// The contract's order, for a row of each batch by a column of each batch.
Wide ordered_sum(const std::vector<double> &a, const std::vector<double> &b, size_t k, int digits) {
  Wide total = 0;
  for (size_t batch = 0; batch < a.size(); batch += k) {
    for (size_t first = batch; first < batch + k; first += 256) {
      Wide block = 0;
      for (size_t at = first; at < std::min(first + 256, batch + k); ++at) {
        block = rounded(block + static_cast<Wide>(a[at]) * static_cast<Wide>(b[at]), digits);
      }
      total = rounded(total + block, digits);
    }
  }
  return total;
}

void expect_contract_order(widen_type a, widen_type b, widen_type accumulator, int64_t batches) {
  Random random(1);
  for (const int64_t k : {1, 2, 255, 256, 257, 512, 1001}) {
    const Tensor left = whole_numbers(a, {batches, 3, k}, random);
    GemmProblem gemm = product(left, whole_numbers(b, {batches, k, 2}, random));
    gemm.batch_reduce = true;
    gemm.accumulator = accumulator;
    gemm.out = Tensor(accumulator, {3, 2});
    const int digits = is_float(accumulator) ? digits_of(accumulator) : 126;
    std::vector<double> wanted;
    wanted.reserve(6);
    for (int at = 0; at < 6; ++at) {
      wanted.push_back(static_cast<double>(ordered_sum(
          gemm.a.slice(-2, at / 2, 1).values(), gemm.b.slice(-1, at % 2, 1).values(), k, digits)));
    }
    EXPECT_EQ(reference_result(gemm).values(), wanted) << gemm.text();
  }
}

TEST(ExactArithmetic, EveryPairOfOperandsIsSummedInTheContractsOrder) {
  int checked = 0;
  for (const TypeInfo &a : kTypes) {
    for (const TypeInfo &b : kTypes) {
      for (const TypeInfo &accumulator : kTypes) {
        Spec spec;
        spec.a = a.type;
        spec.b = b.type;
        spec.acc = accumulator.type;
        if (b.is_block() || complete(spec, nullptr) != WIDEN_OK) continue;
        if (spec.acc == WIDEN_I32 && default_accumulator(spec) == WIDEN_I64) continue;
        expect_contract_order(spec.a, spec.b, spec.acc, 1);
        ++checked;
      }
    }
  }
  // 10 operand types in f64, 9 in f32, 3 in i64 and 2 in i32.
  EXPECT_EQ(checked, 100 + 81 + 9 + 4);
}

TEST(ExactArithmetic, BatchReduceAddsEveryBlockToOneTotal) {
  expect_contract_order(WIDEN_F32, WIDEN_F32, WIDEN_F32, 3);
  expect_contract_order(WIDEN_F64, WIDEN_F64, WIDEN_F64, 3);
}

// The second half of the terms undoes the first, so the exact sum is the one small term between.
TEST(ExactArithmetic, TheErrorBoundHoldsOnSumsBuiltToCancel) {
  Random random(2);
  for (const widen_type type : {WIDEN_F32, WIDEN_F64, WIDEN_F16, WIDEN_TF32}) {
    double worst = 0;
    for (const int64_t half : {1, 20, 128, 700, 5000}) {
      const int64_t k = 2 * half + 1;
      std::vector<double> a = whole_numbers(type, {k}, random).values();
      std::vector<double> b = whole_numbers(type, {k}, random).values();
      a[half] = b[half] = 1;
      double magnitude = 1;
      for (int64_t at = 0; at < half; ++at) {
        a[k - 1 - at] = -(a[at] = std::abs(a[at]));
        b[k - 1 - at] = b[at] = std::abs(b[at]);
        magnitude += 2 * a[at] * b[at];
      }
      const Tensor sum =
          reference_result(product(tensor_of(type, {1, k}, a), tensor_of(type, {k, 1}, b)));
      const int64_t roundings = std::min<int64_t>(k, 256) + (k + 255) / 256;
      const double growth = std::ldexp(roundings, -digits_of(sum.type()));
      const double error = std::abs(sum.values()[0] - 1);
      EXPECT_LE(error, growth / (1 - growth) * magnitude) << info(type).name << " at K = " << k;
      worst = std::max(worst, error);
    }
    EXPECT_GE(worst, 1) << "these inputs do not cancel in " << info(type).name;
  }
}

TEST(ExactArithmetic, F16IsCloseToTheF64ProductOnNormalValues) {
  Random random(3);
  const auto normal = [&random](const Shape &shape) {
    std::vector<double> values(element_count(shape));
    for (double &value : values) {
      const double radius = std::sqrt(-2 * std::log(random.between(1, 1 << 30) * 0x1p-30));
      value = radius * std::cos(2 * M_PI * random.between(1, 1 << 30) * 0x1p-30);
    }
    return tensor_of(WIDEN_F16, shape, values);
  };
  const Tensor a = normal({64, 256});
  const Tensor b = normal({256, 64});
  const std::vector<double> left = a.values();
  const std::vector<double> right = b.values();
  const GemmProblem gemm = product(a, b);
  ASSERT_EQ(gemm.run(library_under_test(), make_context(WIDEN_TARGET_HOST), nullptr), WIDEN_OK);
  const std::vector<double> got = gemm.out.values();
  for (size_t at = 0; at < got.size(); ++at) {
    double sum = 0;
    for (size_t k = 0; k < 256; ++k) sum += left[at / 64 * 256 + k] * right[k * 64 + at % 64];
    ASSERT_NEAR(got[at], sum, 1e-4);
  }
}

}  // namespace
}  // namespace widen::test
