// The multiply-accumulate is fused because it says so, whatever its operands are made of.
#include <cmath>

#include "generators/algorithms/gemm/algorithm.h"
#include "generators/ops/spec_parser.h"
#include "schedules/lowering/intrinsics.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

TEST(Fma, AnOperandMayEndInAMultiply) {
  constexpr int kDepth = 200;
  constexpr int kColumns = 64;
  constexpr float kScale = 0.7F;
  Random random(1);
  const Tensor a = random_tensor(WIDEN_F32, {kDepth}, random);
  const Tensor b = random_tensor(WIDEN_F32, {kDepth, kColumns}, random);
  Halide::Buffer<float> row(static_cast<float *>(a.c_tensor().data), kDepth);
  Halide::Buffer<float> codes(static_cast<float *>(b.c_tensor().data), kColumns, kDepth);
  const Halide::Var n;
  Products products(parse_spec("gemm a=f32 b=f32"), kDepth, 1, 0);
  products.at = {n};
  products.a = [&](const Term &term) { return row(term.step); };
  products.b = [&](const Term &term) { return codes(n, term.step) * kScale; };
  BlockSums blocks = multiply_accumulate(products);
  blocks.sums.compute_root().update().vectorize(n, 8).unroll(blocks.terms[0].y, 4);
  Halide::Pipeline pipeline(add_blocks(products, blocks).total);
  lower_intrinsics(pipeline);
  const Halide::Buffer<float> got = pipeline.realize({kColumns});
  for (int column = 0; column < kColumns; ++column) {
    float sum = 0;
    for (int k = 0; k < kDepth; ++k) sum = std::fma(row(k), codes(column, k) * kScale, sum);
    EXPECT_EQ(got(column), sum) << "column " << column;
  }
}

}  // namespace
}  // namespace widen::test
