// A few rows of A times a B that is contiguous along k, with nothing packed. Its lanes run along k.
//
//   for one column from each stretch of B: as many long streams from memory
//     for row
//       for k, a vector at a time: multiply-add
//       add the lanes
//   out = epilogue(sums)
#include "generators/algorithms/gemm/algorithm.h"
#include "generators/algorithms/gemm/epilogue.h"
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/lowering/cpu.h"

namespace widen {

using namespace Halide;

void schedule_dot_form(const GemmInputs &inputs, const Machine &machine, Func out) {
  const Spec &spec = inputs.spec;
  constexpr int kStreams = 4;
  // Neighbouring columns side by side would be short streams, which confuse the prefetcher.
  const Expr stretch = (inputs.n - 1) / kStreams + 1;
  const int lanes = machine.vector_bytes / info(spec.acc).bytes();
  // Bytes less their zero points fit in i16, whose pairs any target multiplies and adds quickly.
  const bool pairs = spec.acc == WIDEN_I32 && info(spec.a).bytes() + info(spec.b).bytes() == 2;
  // sdot and udot take bytes of one sign as they are.
  const bool quads = pairs && machine.byte_dot.products == 4 && !machine.byte_dot.unsigned_codes &&
                     spec.a == spec.b && spec.a_zero == 0 && spec.b_zero == 0;
  const Type operand_type = storage_type(quads                   ? spec.a
                                         : pairs                 ? WIDEN_I16
                                         : spec.acc == WIDEN_I64 ? WIDEN_I32
                                                                 : spec.acc);
  const Var lane("lane");
  const Var n("n");
  const Var m("m");
  const Var stream("stream");

  Products products(inputs);
  products.at = {lane, stream, n, m};
  products.step_length = quads ? 4 : pairs ? 2 : 1;
  const auto k_of = [&](const Term &term) {
    return term.step * products.step_length + term.member;
  };
  // Past the end both are 0, also where there is a zero point.
  const auto operand = [&](const Expr &k, widen_type type, const Expr &load, const Expr &zero) {
    const Expr value =
        centred(inputs.conversions, type, masked(likely(k < inputs.k), load), zero, operand_type);
    return zero.defined() ? select_exactly(likely(k < inputs.k), value, cast(operand_type, 0))
                          : value;
  };
  products.a = [&](const Term &term) {
    const Expr k = k_of(term);
    return operand(k, spec.a, GemmInputs::read(inputs.a, {k, m}, term.batch),
                   inputs.zero_of_row(m));
  };
  products.b = [&](const Term &term) {
    const Expr k = k_of(term);
    const Expr column = min(stream * stretch + n, inputs.n - 1);
    return operand(k, spec.b, GemmInputs::read(inputs.b, {column, k}, term.batch),
                   inputs.zero_of_column(column));
  };
  auto [blocks, total, folds] = sum_in_lanes(products, lanes);

  Func sums("sums");
  const RDom each(0, kStreams, 0, stretch, "column");
  sums(n, m) = undef(products.accumulator);
  sums(each.x * stretch + each.y, m) = folds.back()(0, each.x, each.y, m);
  out(n, m) = epilogue(inputs, sums(n, m), n, m);

  out.vectorize(n, lanes, TailStrategy::GuardWithIf);
  sums.compute_root().store_in(MemoryType::Heap);
  sums.update().never_partition_all().reorder(each.x, m, each.y);
  for (size_t at = 0; at + 1 < folds.size(); ++at) {
    folds[at].compute_at(sums, each.x).store_in(MemoryType::Stack);
    folds[at].bound(lane, 0, lanes >> (at + 1)).vectorize(lane);
  }
  total.total.compute_at(sums, m)
      .store_in(MemoryType::Stack)
      .bound(lane, 0, lanes)
      .bound(stream, 0, kStreams);
  total.total.vectorize(lane).unroll(stream);
  total.total.update()
      .never_partition_all()
      .reorder(lane, stream, total.blocks.x, total.blocks.y)
      .vectorize(lane)
      .unroll(stream);
  const RDom &r = blocks.terms[0];
  blocks.sums.compute_at(total.total, total.blocks.x)
      .store_in(MemoryType::Stack)
      .vectorize(lane)
      .unroll(stream);
  blocks.sums.update()
      .reorder(r.x, lane, stream, r.y)
      .never_partition_all()
      .partition(r.y, Partition::Auto)
      .vectorize(lane)
      .unroll(stream);
  if (pairs) blocks.sums.update().atomic().vectorize(r.x);
}

}  // namespace widen
