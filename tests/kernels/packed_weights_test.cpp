#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "generators/ops/spec_parser.h"
#include "runtime/core/packed_weights.h"
#include "runtime/ops/entry_points.h"
#include "runtime/tables/gemm_variants.h"
#include "tests/support/scratch_files.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

using Bytes = std::unique_ptr<GuardedMemory>;

Bytes copy_of(const std::string &bytes) {
  Bytes copy = std::make_unique<GuardedMemory>(bytes.size());
  memcpy(copy->data(), bytes.data(), bytes.size());
  copy->forbid_writes();
  return copy;
}

std::string bytes_of(const Tensor &b) {
  std::string bytes;
  for (const char *each : b.with_axes_swapped().elements())
    bytes.append(each, info(b.type()).bytes());
  return bytes;
}

class Packed : public OnEveryTarget {
 protected:
  // From gemm.b, or else from `source`.
  static std::string packed(const GemmProblem &gemm, const std::string &source = "") {
    const widen_context where = context(2);
    const Bytes from = copy_of(source);
    widen_pack_args args = gemm.pack_args(where);
    if (!source.empty()) {
      args.b = {};
      args.source = from->data();
      args.source_size = from->size();
    }
    Bytes result;
    widen_error error{};
    if (pack(library_under_test(), args, result, &error) != WIDEN_OK) {
      throw std::runtime_error(error.message);
    }
    return {result->data(), result->size()};
  }

  widen_status multiply(const GemmProblem &gemm, const std::string &weights) {
    gemm.out.assign({0});
    return gemm.run_packed(library_under_test(), context(), *copy_of(weights), &error_);
  }

  widen_status unpack(const GuardedMemory &weights, const widen_tensor &b) {
    const widen_context where = context(2);
    const widen_unpack_args args{sizeof(args), &where, weights.data(), weights.size(), b};
    return gemm_unpack(library_under_test(), &args, &error_);
  }

  void expect_unpacked(const std::string &weights, const Tensor &b) {
    const Tensor found(b.type(), b.shape(), b.strides());
    ASSERT_EQ(unpack(*copy_of(weights), found.c_tensor()), WIDEN_OK) << error_.message;
    EXPECT_TRUE(bytes_of(found) == bytes_of(b)) << b.text();
    EXPECT_TRUE(found.canaries_intact());
  }

  // Foreign weights either work as they are or ask to be repacked, and then always work.
  void expect_usable(const GemmProblem &gemm, const std::string &foreign) {
    const Tensor expected = run(gemm).clone();
    const widen_status status = multiply(gemm, foreign);
    if (status == WIDEN_OK) {
      EXPECT_EQ(difference(gemm.out, expected), "");
    } else {
      EXPECT_NE(GetParam(), WIDEN_TARGET_REFERENCE);
      EXPECT_TRUE(refused(status, error_, WIDEN_NEEDS_REPACK, "pack"));
    }
    expect_unpacked(foreign, gemm.b);
    const std::string repacked = packed(gemm, foreign);
    EXPECT_TRUE(repacked == packed(gemm));
    ASSERT_EQ(multiply(gemm, repacked), WIDEN_OK) << error_.message;
    EXPECT_EQ(difference(gemm.out, expected), "");
  }

  widen_error error_{};
};
WIDEN_ON_EVERY_TARGET(Packed);

TEST_P(Packed, WeightsAreUsedInPlaceFromAReadOnlyFileForEveryM) {
  const GemmProblem all = random_product(WIDEN_F16, WIDEN_F16, {40, 75, 300});
  const Tensor expected = run(all);
  const std::string weights = packed(all);
  EXPECT_LT(weights.size(), 300 * 75 * sizeof(float)) << "f16 weights stay narrow";
  const ScratchFolder folder;
  save(folder.path / "weights", weights);
  const int file = open((folder.path / "weights").c_str(), O_RDONLY);
  void *mapped = mmap(nullptr, weights.size(), PROT_READ, MAP_SHARED, file, 0);
  close(file);
  ASSERT_NE(mapped, MAP_FAILED);
  for (int64_t m = 1; m <= 40; m += 1 + m / 4) {
    const GemmProblem part = product(all.a.slice(0, 0, m), all.b);
    const widen_context where = context();
    widen_gemm_args args = part.args(where);
    args.b = {};
    args.packed_b = mapped;
    args.packed_b_size = weights.size();
    ASSERT_EQ(gemm(library_under_test(), &args, &error_), WIDEN_OK) << error_.message;
    EXPECT_EQ(difference(part.out, expected.slice(0, 0, m)), "");
  }
  munmap(mapped, weights.size());
}

// The last tile's prefetches name lines past the weights, where the guard page is.
TEST_P(Packed, WeightsTooLargeForACacheGiveTheSameBits) {
  if (is_emulated()) GTEST_SKIP() << "slow, and only x86 prefetches by the size of the weights";
  for (const widen_type type : {WIDEN_F32, WIDEN_BF16, WIDEN_I8}) {
    const int64_t k = 2148;
    const int64_t n = kCachedWeightBytes / info(type).bytes() / k + 70;
    const GemmProblem all = random_product(type, type, {19, n, k});
    const Tensor expected = run(all).clone();
    const std::string weights = packed(all);
    for (const int64_t m : {3, 6, 7, 19}) {
      const GemmProblem part = product(all.a.slice(0, 0, m), all.b);
      ASSERT_EQ(multiply(part, weights), WIDEN_OK) << error_.message;
      EXPECT_EQ(difference(part.out, expected.slice(0, 0, m)), "");
    }
  }
}

// Each target leaves its weights in a folder, and uses all that it finds there. CTest gives the x86
// run and the emulated ARM runs the same folder.
TEST_P(Packed, WeightsOfEveryOtherTargetCanBeRepacked) {
  static const ScratchFolder own;
  const char *shared = getenv("WIDEN_TEST_WEIGHTS");
  for (const widen_type type : {WIDEN_F32, WIDEN_BF16, WIDEN_I8}) {
    const auto folder = (shared != nullptr ? shared : own.path) / info(type).name;
    const GemmProblem gemm = random_product(type, type, {7, 69, 263});
    run(gemm);
    std::filesystem::create_directories(folder);
    if (!is_emulated()) save(folder / target_info(GetParam()).name, packed(gemm));
    int count = 0;
    for (const auto &entry : std::filesystem::directory_iterator(folder)) {
      SCOPED_TRACE(entry.path());
      expect_usable(gemm, contents(entry.path()));
      ++count;
    }
    EXPECT_GT(count, 0);
  }
}

// Every later release must read these bytes.
TEST_P(Packed, FormatVersion1IsStillRead) {
  const std::string reserved(2 * size_t{20}, '0');
  // i8, 2 columns to a panel, groups of 4, ascending; K = 5, N = 3; then two panels, and the sums.
  expect_usable(
      product(tensor_of(WIDEN_I8, {2, 5}, {3, -1, 4, 1, -5, 9, 2}),
              tensor_of(WIDEN_I8, {5, 3}, {1, 6, -1, 2, 7, -2, 3, 8, -3, 4, 9, -4, 5, 10, -5})),
      from_hex("01 574944454E504B 08000000 02000000 04000000 00000000"
               "0500000000000000 0300000000000000 00000000" +
               reserved +
               "01020304 06070809 05000000 0A000000   FFFEFDFC 00000000 FB000000 00000000"
               "0F00000000000000 2800000000000000 F1FFFFFFFFFFFFFF 0000000000000000"));
  // bf16, 2 columns to a panel, groups of 2, descending; K = 3, N = 2; least exponent 126.
  expect_usable(product(tensor_of(WIDEN_BF16, {2, 3}, {3, -1, 4, 1, -5}),
                        tensor_of(WIDEN_BF16, {3, 2}, {1, 2, 3, 4, 0.5, -6})),
                from_hex("01 574944454E504B 04000000 02000000 02000000 01000000"
                         "0300000000000000 0200000000000000 7E000000" +
                         reserved + "4040 803F 8040 0040 0000 003F 0000 C0C0"));
}

TEST_P(Packed, UnpackingGivesBackTheBytesOfEveryType) {
  std::vector<widen_type> types = {WIDEN_F64, WIDEN_F32, WIDEN_BF16, WIDEN_I8};
  for (const BlockFormat &format : kBlockFormats) types.push_back(format.type);
  Random random(1);
  for (const widen_type type : types) {
    const int64_t record = info(type).record_elements;
    for (const auto &[k, n] : {std::pair{7 * record, 301}, {record, 1}, {2 * record, 32}, {0, 3}}) {
      for (const int64_t stride : {k, -k - record}) {
        const Tensor b = Tensor(type, {n, k}, {stride, 1}).with_axes_swapped();
        for (char *each : b.with_axes_swapped().elements())
          std::generate_n(each, info(type).bytes(),
                          [&] { return static_cast<char>(random.bits()); });
        const GemmProblem gemm = product(Tensor(is_block(type) ? WIDEN_F32 : type, {1, k}), b);
        // An emulated program has only a sample of the kernels.
        Bytes unused;
        const widen_context where = context();
        pack(library_under_test(), gemm.pack_args(where), unused, &error_);
        if (is_emulated() && contains(error_.message, "has no code for target")) continue;
        const std::string weights = packed(gemm);
        expect_unpacked(weights, b);
        EXPECT_TRUE(packed(gemm, weights) == weights);
      }
    }
  }
}

TEST_P(Packed, UnpackingRefusesATensorThatCannotHoldTheWeights) {
  const std::string sound = packed(random_product(WIDEN_F32, WIDEN_F32, {2, 20, 6}));
  const Bytes weights = copy_of(sound);
  const auto refuses = [&](const Tensor &b, const std::string &cause) {
    return refused(unpack(*weights, b.c_tensor()), error_, WIDEN_INVALID_ARGUMENT, cause);
  };
  EXPECT_TRUE(refuses(Tensor(WIDEN_F32, {20, 6}), "packed holds f32[6, 20]"));
  EXPECT_TRUE(refuses(Tensor(WIDEN_I32, {6, 20}), "b is i32[6, 20]"));
  EXPECT_TRUE(refuses(Tensor(WIDEN_F32, {1, 20}).broadcast_to({6, 20}), "overlaps itself"));
  const Tensor b(WIDEN_F32, {6, 20});
  widen_tensor within = b.c_tensor();
  within.data = weights->data();
  EXPECT_TRUE(refused(unpack(*weights, within), error_, WIDEN_INVALID_ARGUMENT, "overlaps packed"));
  EXPECT_TRUE(refused(unpack(*copy_of(sound.substr(0, sound.size() - 8)), b.c_tensor()), error_,
                      WIDEN_INVALID_ARGUMENT, "cut short"));
}

TEST_P(Packed, UnsoundWeightsAreRefused) {
  const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {2, 20, 6});
  const std::string sound = packed(gemm);
  const auto refuses = [&](const std::string &weights, const std::string &cause) {
    EXPECT_THROW(packed(gemm, weights), std::runtime_error) << cause;
    return refused(multiply(gemm, weights), error_, WIDEN_INVALID_ARGUMENT, cause);
  };
  const auto with_byte = [&](size_t offset, char value) {
    return std::string(sound).replace(offset, 1, 1, value);
  };
  EXPECT_TRUE(refuses(sound.substr(0, sound.size() - 8), "cut short"));
  EXPECT_TRUE(refuses(sound.substr(0, 56), "cut short"));
  EXPECT_TRUE(refuses(with_byte(offsetof(PackedHeader, n) + 1, 1), "cut short"));
  EXPECT_TRUE(refuses(with_byte(offsetof(PackedHeader, version), 3), "version 3"));
  EXPECT_TRUE(refuses(with_byte(offsetof(PackedHeader, version), 2), "damaged"));
  EXPECT_TRUE(refuses(with_byte(offsetof(PackedHeader, magic), 'w'), "not hold packed weights"));
  EXPECT_TRUE(refuses(with_byte(offsetof(PackedHeader, type), 99), "damaged"));
  EXPECT_TRUE(refuses(with_byte(offsetof(PackedHeader, step_length), 0), "damaged"));
  EXPECT_TRUE(refuses(with_byte(offsetof(PackedHeader, k) + 7, 0x7F), "damaged"));
  EXPECT_TRUE(refused(multiply(random_product(WIDEN_F32, WIDEN_F32, {2, 20, 7}), sound), error_,
                      WIDEN_INVALID_ARGUMENT, "[6, 20]"));
}

std::string with_bit_flipped(std::string weights, size_t bit) {
  weights[bit / 8] ^= 1 << bit % 8;
  return weights;
}

TEST_P(Packed, AnyFlippedBitOfTheHeaderIsRefused) {
  const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {1, 70, 300});
  const std::string sound = packed(gemm) + std::string(4096, '\0');
  for (size_t bit = 0; bit < 8 * sizeof(PackedHeader); ++bit) {
    const std::string damaged = with_bit_flipped(sound, bit);
    EXPECT_THROW(packed(gemm, damaged), std::runtime_error) << "bit " << bit;
    EXPECT_EQ(multiply(gemm, damaged), WIDEN_INVALID_ARGUMENT) << "bit " << bit;
  }
  EXPECT_TRUE(refused(multiply(gemm, with_bit_flipped(sound, 12 * 8 + 1)), error_,
                      WIDEN_INVALID_ARGUMENT, "damaged"));
}

// Release 0.1.0 wrote none. Its type and its extents are the caller's to compare.
TEST_P(Packed, WithoutAChecksumAnyFlippedBitOfTheLayoutIsRefused) {
  const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {1, 70, 300});
  const std::string sound = packed(gemm).replace(56, 8, 8, '\0');
  expect_usable(gemm, sound);
  for (size_t bit = 8 * size_t{12}; bit < 8 * sizeof(PackedHeader); ++bit) {
    if (bit / 8 >= offsetof(PackedHeader, k) && bit / 8 < offsetof(PackedHeader, least_exponent))
      continue;
    EXPECT_THROW(packed(gemm, with_bit_flipped(sound, bit)), std::runtime_error) << "bit " << bit;
  }
}

TEST_P(Packed, AKernelRefusesWeightsOfAnotherType) {
  GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {2, 20, 6});
  Selection selection;
  ASSERT_EQ(select_kernel(library_under_test(), parse_spec("gemm a=f32 b=f32"), GetParam(),
                          selection, nullptr),
            WIDEN_OK);
  const Bytes other = copy_of(packed(random_product(WIDEN_BF16, WIDEN_BF16, {2, 20, 6})));
  EXPECT_TRUE(refused(gemm.run_packed({selection.kernel, 1}, context(), *other, &error_), error_,
                      WIDEN_NO_KERNEL, "b=bf16"));
}

TEST_P(Packed, ADestinationThatIsTooSmallIsLeftAlone) {
  const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {2, 20, 6});
  const Bytes destination = copy_of(packed(gemm));
  const widen_context where = context();
  widen_pack_args args = gemm.pack_args(where);
  args.packed = destination->data();
  args.packed_capacity = destination->size() - 1;
  EXPECT_TRUE(refused(gemm_pack(library_under_test(), &args, &error_), error_,
                      WIDEN_INVALID_ARGUMENT, std::to_string(destination->size())));
}

}  // namespace
}  // namespace widen::test
