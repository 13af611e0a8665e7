// The faults that other libraries shipped in products by block formats, and packed blocks.
#include <cmath>
#include <cstring>
#include <numeric>

#include "runtime/core/packed_weights.h"
#include "runtime/tables/block_formats.h"
#include "tests/support/variants.h"

namespace widen::test {
namespace {

constexpr int64_t kColumns = 19;
constexpr uint16_t kHalfOne = 0x3C00;

// A record whose first fields are these f16, and whose other bytes are all `rest`.
std::string record_of(widen_type type, const std::vector<uint16_t> &halves, int rest) {
  std::string record(info(type).bytes(), static_cast<char>(rest));
  memcpy(record.data(), halves.data(), 2 * halves.size());
  return record;
}

// [N, K], with one record in each row.
Tensor rows_of(widen_type type, const std::string &record, int64_t rows = kColumns) {
  Tensor weights(type, {rows, info(type).record_elements});
  for (char *each : weights.elements()) record.copy(each, record.size());
  return weights;
}

class Blocks : public OnEveryTarget {
 protected:
  // Vulkan casts no block format.
  static std::vector<double> decoded(const Tensor &rows) {
    return (GetParam() == WIDEN_TARGET_VULKAN ? rows.decoded() : cast_to(WIDEN_F32, rows)).values();
  }

  // With A all `a`: for one row and for several, packed or not, in both modes.
  static void expect_sums(double a, const Tensor &rows, double wanted) {
    for (const bool quantize_a : {true, false}) {
      for (const int64_t m : {1, 5}) {
        for (const bool packed : {false, true}) {
          GemmProblem gemm =
              product(tensor_of(WIDEN_F32, {m, rows.shape()[1]}, {a}), rows.with_axes_swapped());
          gemm.quantize_a = quantize_a;
          gemm.packs_b = packed;
          EXPECT_TRUE(gives(gemm, {wanted}));
        }
      }
    }
  }

  static GemmProblem rounded_product(widen_type type, Extents size) {
    Random random(1);
    const Tensor a = random_tensor(WIDEN_F32, {size.m, size.k}, random);
    GemmProblem gemm =
        product(a, random_tensor(type, {size.n, size.k}, random).with_axes_swapped());
    gemm.quantize_a = true;
    return gemm;
  }

  static std::string packed(const GemmProblem &gemm) {
    const widen_context where = context(2);
    std::unique_ptr<GuardedMemory> result;
    widen_error error{};
    if (pack(library_under_test(), gemm.pack_args(where), result, &error) != WIDEN_OK)
      throw std::runtime_error(error.message);
    return {result->data(), result->size()};
  }
};
WIDEN_ON_EVERY_TARGET(Blocks);

TEST_P(Blocks, AGroupsSumIsNotKeptInF16) {
  expect_sums(4064, rows_of(WIDEN_Q4_1, record_of(WIDEN_Q4_1, {0, kHalfOne}, 0xA7)), 130048);
}

TEST_P(Blocks, SixteenBitSumsDoNotOverflow) {
  expect_sums(127, rows_of(WIDEN_Q8_0, record_of(WIDEN_Q8_0, {kHalfOne}, 127)), 516128);
  expect_sums(127, rows_of(WIDEN_Q4_0, record_of(WIDEN_Q4_0, {kHalfOne}, 0)), 32 * 127 * -8);
}

TEST_P(Blocks, TheLeastCodeKeepsItsSign) {
  expect_sums(-127, rows_of(WIDEN_Q8_0, record_of(WIDEN_Q8_0, {kHalfOne}, 0x80)), 520192);
}

TEST_P(Blocks, ASubnormalScaleIsNotFlushed) {
  expect_sums(127, rows_of(WIDEN_Q8_0, record_of(WIDEN_Q8_0, {1}, 1)), 4064 * 0x1p-24);
}

TEST_P(Blocks, AGroupOfZerosGivesPlusZero) {
  expect_sums(0, rows_of(WIDEN_Q8_0, record_of(WIDEN_Q8_0, {kHalfOne}, 0x85)), 0);
  expect_sums(-3, rows_of(WIDEN_Q8_0, record_of(WIDEN_Q8_0, {0}, 0)), 0);
}

TEST_P(Blocks, TheHalvesOfAByteAreSixteenWeightsApart) {
  std::string record = record_of(WIDEN_Q4_0, {kHalfOne}, 0x88);
  record[2] = '\xF0';
  std::vector<double> weights(32);
  weights[0] = -8;
  weights[16] = 7;
  EXPECT_EQ(decoded(rows_of(WIDEN_Q4_0, record, 1)), weights);

  std::vector<double> a(32);
  a[0] = 1;
  a[1] = a[16] = 127;
  GemmProblem gemm =
      product(tensor_of(WIDEN_F32, {1, 32}, a), rows_of(WIDEN_Q4_0, record).with_axes_swapped());
  gemm.quantize_a = true;
  EXPECT_TRUE(gives(gemm, {7 * 127 - 8}));
}

TEST_P(Blocks, TheUpperScalesKeepTheirTopBits) {
  const std::string record = record_of(WIDEN_Q4_K, {kHalfOne, 0}, 0x11).replace(4, 12, 12, '\xFF');
  EXPECT_EQ(decoded(rows_of(WIDEN_Q4_K, record, 1)), std::vector<double>(256, 63));
  expect_sums(127, rows_of(WIDEN_Q4_K, record), 256 * 127 * 63);
}

TEST_P(Blocks, EachSixteenWeightsHaveAFactorOfTheirOwn) {
  std::string record = record_of(WIDEN_Q2_K, {}, 0x55).replace(80, 4, from_hex("003C 0000"));
  std::iota(record.begin(), record.begin() + 16, 0);
  std::vector<double> weights;
  for (int factor = 0; factor < 16; ++factor) weights.insert(weights.end(), 16, factor);
  EXPECT_EQ(decoded(rows_of(WIDEN_Q2_K, record, 1)), weights);
  expect_sums(127, rows_of(WIDEN_Q2_K, record), 127 * 16 * 120);
}

TEST_P(Blocks, AClearHighBitTakesFourAway) {
  const std::string scales = from_hex("1111111111111111 AAAAAAAA 003C");
  const std::string record = record_of(WIDEN_Q3_K, {}, 0).replace(96, 14, scales);
  EXPECT_EQ(decoded(rows_of(WIDEN_Q3_K, record, 1)), std::vector<double>(256, -4));
  expect_sums(127, rows_of(WIDEN_Q3_K, record), 127 * 256 * -4);
}

TEST_P(Blocks, APartialRecordIsRefused) {
  const GemmProblem gemm = rounded_product(WIDEN_Q4_K, {2, 3, 768});
  widen_error error{};
  GemmProblem part = product(gemm.a.slice(1, 0, 576), gemm.b.slice(0, 0, 576));
  part.quantize_a = true;
  EXPECT_TRUE(refused(attempt(part, context(), error), error, WIDEN_INVALID_ARGUMENT, "256"));
}

TEST_P(Blocks, ARowHasTheSameBitsAloneAndAmongOthers) {
  GemmProblem all = rounded_product(WIDEN_Q4_0, {512, kColumns, 288});
  const Tensor expected = run(all, 2).clone();
  for (const int64_t m : {1, 2, 9}) {
    for (const bool packed : {false, true}) {
      GemmProblem part = product(all.a.slice(0, 301, m), all.b);
      part.quantize_a = true;
      part.packs_b = packed;
      EXPECT_EQ(difference(run(part), expected.slice(0, 301, m)), "");
    }
  }
}

TEST_P(Blocks, AnInfinityOrNanInASpoilsItsOwnRowAlone) {
  const GemmProblem gemm = rounded_product(WIDEN_Q4_K, {6, kColumns, 512});
  std::vector<double> wanted = run(gemm).values();
  store_bits(WIDEN_F32, 0xFF800000, gemm.a.at(1 * 512 + 40));
  store_bits(WIDEN_F32, 0x7FC00000, gemm.a.at(5 * 512 + 511));
  for (const int64_t row : {1, 5}) std::fill_n(wanted.begin() + row * kColumns, kColumns, NAN);
  EXPECT_TRUE(gives(gemm, wanted));
}

// Its rounded form is over 8 MiB, so the rows take several turns.
TEST_P(Blocks, ALargeAIsRoundedInTurns) {
  if (is_emulated() || is_gpu(GetParam()) || GetParam() == WIDEN_TARGET_REFERENCE)
    GTEST_SKIP() << "slow";
  GemmProblem gemm = rounded_product(WIDEN_Q4_0, {1, 2, 8192});
  gemm.a = ordinary(WIDEN_F32, {1030, 8192});
  gemm.out = Tensor(WIDEN_F32, {1030, 2});
  EXPECT_TRUE(equals_reference(gemm));
}

TEST_P(Blocks, EveryVariantEqualsTheReference) {
  for (const VariantCase &each : kBlockVariantCases) EXPECT_TRUE(equals_reference(each.problem()));
}

TEST_P(Blocks, PackedWeightsAreAsLargeAsTheirRecords) {
  for (const BlockFormat &format : kBlockFormats) {
    EXPECT_EQ(packed(rounded_product(format.type, {1, 32, 512})).size(),
              sizeof(PackedHeader) + storage_bytes(format.type, 32 * int64_t{512}));
  }
}

// Every later release must read these bytes.
TEST_P(Blocks, PackedFormatVersion2IsStillRead) {
  const auto padding = [](size_t bytes) { return std::string(2 * bytes, '0'); };
  // q4_0, 16 columns to a panel; K = 32, N = 2; the checksum; four rows of words, and the scales.
  const std::string stored = from_hex(
      "02 574944454E504B 0E000000 10000000 01000000 00000000"
      "2000000000000000 0200000000000000 00000000" +
      padding(12) + "81E1552F8A31F663" + "F0888888 99999999" + padding(56) + "88888888 99999999" +
      padding(56) + "88888888 99999999" + padding(56) + "88888888 99999999" + padding(56) +
      "003C 0040" + padding(28));
  const Tensor rows = rows_of(WIDEN_Q4_0, record_of(WIDEN_Q4_0, {0x4000}, 0x99), 2);
  record_of(WIDEN_Q4_0, {kHalfOne, 0x88F0}, 0x88).copy(rows.at(0), 18);
  GemmProblem gemm = product(tensor_of(WIDEN_F32, {1, 32}, {127}), rows.with_axes_swapped());
  gemm.quantize_a = true;
  EXPECT_TRUE(packed(gemm) == stored);

  run(gemm).assign({0});
  GuardedMemory weights(stored.size());
  stored.copy(weights.data(), stored.size());
  widen_error error{};
  ASSERT_EQ(gemm.run_packed(library_under_test(), context(), weights, &error), WIDEN_OK)
      << error.message;
  EXPECT_EQ(gemm.out.values(), (std::vector<double>{-127, 127 * 64}));
}

}  // namespace
}  // namespace widen::test
