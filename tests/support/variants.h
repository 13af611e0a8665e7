// One GEMM call of each kind, and the variant that it takes. None depends on the size of L2, from
// 256 KiB to 4 MiB.
#pragma once

#include "generators/ops/spec_parser.h"
#include "tests/support/support.h"

namespace widen::test {

struct VariantCase {
  const char *spec;
  Extents extents;
  ALayout a_layout;
  BLayout b_layout;
  const char *on_avx2, *on_vnni, *on_neon_dot;

  GemmProblem problem() const {
    const Spec kernel = parse_spec(spec);
    Random random(1);
    const auto matrix = [&](widen_type type, int64_t rows, int64_t columns, bool transposed) {
      return transposed ? random_tensor(type, {columns, rows}, random).with_axes_swapped()
                        : random_tensor(type, {rows, columns}, random);
    };
    const Tensor a = matrix(kernel.a, extents.m, extents.k, a_layout == kTransposedA);
    const bool along_k = b_layout == kTransposedB || is_block(kernel.b);
    GemmProblem gemm = product(a, matrix(kernel.b, extents.k, extents.n, along_k));
    gemm.packs_b = b_layout == kPackedB;
    gemm.order = kernel.order;
    gemm.quantize_a = kernel.quantize_a != 0;
    return gemm;
  }
};

inline constexpr const char *kFloats = "gemm a=f32 b=f32";
inline constexpr const char *kBytes = "gemm a=u8 b=i8";
inline constexpr const char *kNibbles = "gemm a=f32 b=q4_0 quantize-a";

// clang-format off
inline constexpr VariantCase kVariantCases[] = {
    // spec   m, n, k         A             B             x86-avx2                 x86-avx512-vnni          arm-neon-dot
    {kFloats, {140, 33, 70},  kTransposedA, kRowMajorB,   "k-blocked",             "k-blocked",             "k-blocked"},
    {kFloats, {70, 33, 40},   kTransposedA, kRowMajorB,   "in-place",              "short",                 "k-blocked"},
    {kFloats, {70, 25, 40},   kRowMajorA,   kRowMajorB,   "short",                 "short",                 "short"},
    {kFloats, {5, 9025, 5},   kRowMajorA,   kRowMajorB,   "in-place",              "in-place",              "short"},
    {kFloats, {5, 9023, 5},   kRowMajorA,   kRowMajorB,   "short",                 "short",                 "short"},
    {kFloats, {64, 131, 300}, kRowMajorA,   kTransposedB, "whole-k",               "whole-k",               "k-blocked-rows"},
    {kFloats, {2, 3, 5000},   kRowMajorA,   kTransposedB, "long",                  "long",                  "long"},
    {kFloats, {70, 33, 40},   kRowMajorA,   kTransposedB, "short",                 "short",                 "short"},
    {kFloats, {70, 33, 300},  kRowMajorA,   kTransposedB, "whole-k",               "whole-k",               "k-blocked-rows"},
    {kFloats, {20, 17, 2100}, kRowMajorA,   kTransposedB, "k-blocked-rows",        "k-blocked-rows",        "k-blocked-rows"},
    {kFloats, {70, 32, 40},   kRowMajorA,   kRowMajorB,   "in-place",              "in-place",              "in-place"},
    {kFloats, {70, 33, 40},   kRowMajorA,   kPackedB,     "in-place",              "in-place",              "in-place"},
    {kFloats, {20, 33, 300},  kRowMajorA,   kPackedB,     "in-place-k-blocked",    "in-place-k-blocked",    "in-place-k-blocked"},
    {kFloats, {3, 130, 300},  kRowMajorA,   kPackedB,     "streamed",              "streamed",              "in-place-k-blocked"},
    {kFloats, {3, 131, 300},  kRowMajorA,   kRowMajorB,   "few-rows",              "few-rows",              "few-rows"},
    {kFloats, {3, 131, 300},  kRowMajorA,   kTransposedB, "few-rows-transposed",   "few-rows-transposed",   "few-rows-transposed"},
    {kFloats, {1, 131, 300},  kRowMajorA,   kTransposedB, "one-row-transposed",    "one-row-transposed",    "one-row-transposed"},
    {"gemm a=bf16 b=bf16",
              {1, 131, 300},  kRowMajorA,   kTransposedB, "few-rows-transposed",   "few-rows-transposed",   "few-rows-transposed"},
    {kFloats, {131, 2, 300},  kRowMajorA,   kRowMajorB,   "few-rows-transposed",   "few-rows-transposed",   "few-rows-transposed"},
    {"gemm a=f32 b=f32 order=any",
              {3, 131, 300},  kRowMajorA,   kTransposedB, "dot-form",              "dot-form",              "dot-form"},
    {kBytes,  {3, 131, 300},  kRowMajorA,   kTransposedB, "dot-form",              "dot-form",              "dot-form"},
    {kBytes,  {70, 33, 41},   kRowMajorA,   kRowMajorB,   "short",                 "short-ragged",          "short"},
    {kBytes,  {70, 33, 40},   kRowMajorA,   kPackedB,     "short",                 "in-place",              "in-place"},
};
inline constexpr VariantCase kBlockVariantCases[] = {
    {kNibbles, {9, 70, 288}, kRowMajorA, kPackedB,     "blocks",                "blocks",                "blocks"},
    {kNibbles, {9, 70, 288}, kRowMajorA, kTransposedB, "blocks-transposed",     "blocks-transposed",     "blocks-transposed"},
    {kNibbles, {1, 70, 288}, kRowMajorA, kPackedB,     "blocks-row",            "blocks-row",            "blocks-row"},
    {kNibbles, {1, 70, 288}, kRowMajorA, kTransposedB, "blocks-row-transposed", "blocks-row-transposed", "blocks-row-transposed"},
};
// clang-format on

}  // namespace widen::test
