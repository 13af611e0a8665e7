// Casts against exact arithmetic.
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/core/selection.h"
#include "tests/support/formats.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

// Each value, its two neighbours in Float, and the negatives of all three.
template <typename Float>
Tensor around(const std::vector<double> &values) {
  std::vector<Float> all;
  for (const double value : values) {
    const auto middle = static_cast<Float>(value);
    for (const Float each :
         {std::nextafter(middle, Float{0}), middle, std::nextafter(middle, Float{INFINITY})}) {
      all.push_back(each);
      all.push_back(-each);
    }
  }
  Tensor tensor(sizeof(Float) == 4 ? WIDEN_F32 : WIDEN_F64, {static_cast<int64_t>(all.size())});
  memcpy(tensor.memory().data(), all.data(), tensor.memory().size());
  return tensor;
}

// Every rounding boundary of a narrow `to`. For a wide one, ties at each end of each binade.
Tensor float_inputs(widen_type from, widen_type to) {
  std::vector<double> values;
  if (info(to).value_bits < 32) values = midpoints(to);
  values.insert(values.end(), {0, INFINITY, NAN, 0x1p31 - 0.5, 0x1p31 + 0.5, 0x1p52 - 0.5});
  for (int exponent = -1074; exponent < 1024; exponent += std::abs(exponent) < 160 ? 1 : 9) {
    for (const double significand : {1.0, 1.25, 1.5, 1 + 0x1p-24, 1 + 0x3p-24, 2 - 0x1p-24}) {
      values.push_back(std::ldexp(significand, exponent));
    }
  }
  return from == WIDEN_F64 ? around<double>(values) : around<float>(values);
}

// For every length, a tie at every bit, below an even and an odd digit, and its neighbours.
Tensor integer_inputs(widen_type from) {
  std::vector<uint64_t> bits;
  for (int top = 0; top < info(from).value_bits; ++top) {
    for (int tie = 0; tie <= top; ++tie) {
      const uint64_t high = uint64_t{1} << top;
      const uint64_t half = uint64_t{1} << tie;
      for (const uint64_t middle : {high | half, high | 3 * half, 2 * high - half}) {
        bits.insert(bits.end(), {middle - 1, middle, middle + 1, ~middle, -middle, 1 - middle});
      }
    }
  }
  return vector_of_bits(from, bits);
}

Tensor hard_inputs(widen_type from, widen_type to) {
  if (info(from).storage_bits <= 16) {
    std::vector<uint64_t> every_value(size_t{1} << info(from).storage_bits);
    std::iota(every_value.begin(), every_value.end(), 0);
    return vector_of_bits(from, every_value);
  }
  if (is_integer(from)) return integer_inputs(from);
  if (from != WIDEN_TF32) return float_inputs(from, to);
  const Tensor unrounded = float_inputs(WIDEN_F32, to == WIDEN_F32 ? WIDEN_TF32 : WIDEN_E5M2);
  Tensor tensor(WIDEN_TF32, unrounded.shape());
  tensor.restore(unrounded);
  return tensor;
}

std::string first_inexact(const Tensor &in, const Tensor &out) {
  const std::vector<char *> sources = in.elements();
  const std::vector<char *> results = out.elements();
  for (size_t at = 0; at < sources.size(); ++at) {
    Real value = value_of(in.type(), sources[at]);
    if (in.type() == WIDEN_TF32) value = nearest(WIDEN_TF32, value);
    const Real wanted = nearest(out.type(), value);
    const Real got = value_of(out.type(), results[at]);
    if (std::isnan(wanted) ? std::isnan(got)
                           : got == wanted && std::signbit(got) == std::signbit(wanted)) {
      continue;
    }
    return Text().add("%La gave %La, not %La", value, got, wanted).c_str();
  }
  return "";
}

using TypePair = std::tuple<widen_type, widen_type>;

class Conversion : public testing::TestWithParam<TypePair> {};

// One test for all targets, so that the exact answers are worked out once.
TEST_P(Conversion, IsExactOnEveryNarrowValueAndEveryBoundary) {
  const auto [from, to] = GetParam();
  Spec spec;
  spec.kind = kCast;
  spec.in = from;
  spec.out = to;
  std::vector<widen_target> targets;
  for (const widen_target target : targets_under_test()) {
    Selection tuned;
    select_kernel(library_under_test(), spec, target, tuned, nullptr);
    if (tuned.code != nullptr) targets.push_back(target);
  }
  if (targets.empty() && is_emulated()) GTEST_SKIP() << "not in this program's catalogue";
  CastProblem problem;
  problem.in = hard_inputs(from, to);
  problem.out = Tensor(to, problem.in.shape());
  Judge judge(problem);
  EXPECT_EQ(first_inexact(problem.in, judge.expected()), "") << "in the reference";
  for (const widen_target target : targets) {
    EXPECT_EQ(judge.fault(library_under_test(), make_context(target)), "")
        << "on " << target_info(target).name;
  }
}

INSTANTIATE_TEST_SUITE_P(, Conversion,
                         testing::Combine(testing::Range(1, WIDEN_I64 + 1),
                                          testing::Range(1, WIDEN_I64 + 1)),
                         [](const testing::TestParamInfo<TypePair> &each) {
                           return std::string(widen::info(std::get<0>(each.param)).name) + "_to_" +
                                  widen::info(std::get<1>(each.param)).name;
                         });

class Cast : public OnEveryTarget {
 protected:
  // Long enough to fill vectors and leave a tail.
  static Tensor repeated(widen_type type, uint64_t bits) {
    return vector_of_bits(type, std::vector<uint64_t>(67, bits));
  }
  static std::string wrong_bits(const Tensor &in, widen_type type, uint64_t bits) {
    return difference(cast_to(type, in), repeated(type, bits));
  }
};
WIDEN_ON_EVERY_TARGET(Cast);

TEST_P(Cast, F64RoundsOnce) {
  EXPECT_EQ(wrong_bits(tensor_of(WIDEN_F64, {67}, {1 + 0x1p-11 + 0x1p-40}), WIDEN_F16, 0x3C01), "");
  EXPECT_EQ(wrong_bits(tensor_of(WIDEN_F64, {67}, {1 + 0x1p-8 + 0x1p-40}), WIDEN_BF16, 0x3F81), "");
}

TEST_P(Cast, AnIntegerRoundsOnce) {
  EXPECT_EQ(wrong_bits(repeated(WIDEN_I32, 16842753), WIDEN_BF16, 0x4B81), "");
}

TEST_P(Cast, NanStaysNanWhateverItsPayload) {
  for (const widen_type type : {WIDEN_BF16, WIDEN_F16, WIDEN_TF32, WIDEN_E4M3, WIDEN_E5M2}) {
    for (const uint64_t bits : {0x7FFFFFFFU, 0x7F800001U, 0xFFFFFFFFU, 0xFF800001U}) {
      const Tensor out = cast_to(type, repeated(WIDEN_F32, bits));
      for (const char *element : out.elements()) {
        ASSERT_TRUE(std::isnan(value_of(type, element))) << info(type).name << " from " << bits;
      }
    }
  }
}

TEST_P(Cast, Fp8Saturates) {
  EXPECT_EQ(cast_to(WIDEN_E4M3, tensor_of(WIDEN_F32, {2}, {480, -480})).values(),
            (std::vector<double>{448, -448}));
  EXPECT_EQ(cast_to(WIDEN_E5M2, tensor_of(WIDEN_F32, {2}, {61440, -61440})).values(),
            (std::vector<double>{57344, -57344}));
}

TEST_P(Cast, Tf32TakesFourBytesForEachElement) {
  const std::vector<double> values = {1 + 0x1p-10, -3.5, 0x1p100};
  const Tensor stored = cast_to(WIDEN_TF32, tensor_of(WIDEN_F32, {3}, values));
  EXPECT_EQ(stored.memory().size(), 12);
  EXPECT_TRUE(stored.canaries_intact());
  EXPECT_EQ(cast_to(WIDEN_F32, stored).values(), values);
}

}  // namespace
}  // namespace widen::test
