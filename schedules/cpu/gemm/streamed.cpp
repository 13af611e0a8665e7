// One tile of rows times packed weights. Such a product waits for memory, so A is packed once, and
// the registers that few rows leave idle may take several panels side by side. Those are as many
// streams, and as many more sums to hide the latency of each.
//
//   pack A
//   for strip of panels
//     for block of K
//       for the panels that fit in the registers
//         for k: multiply-add
//       total += block sum
//   out = epilogue(total)
#include "generators/algorithms/gemm/epilogue.h"
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/operands.h"

namespace widen {
namespace {

using namespace Halide;

class StreamedGemm : TileCoordinates {
 public:
  StreamedGemm(const GemmInputs &inputs, const Machine &machine)
      : inputs_(inputs),
        usual_(choose_tile(inputs.spec, machine)),
        strip_(strip_of(usual_)),
        operands_(inputs, machine, strip_, kGemmStreamed, panels_at_once()) {}

  void schedule(Func out) {
    Products products = operands_.products();
    products.parts.clear();
    int fewer = 0;
    for (const int rows : heights()) {
      products.parts.push_back(fewer < inputs_.m && inputs_.m <= rows && row < rows);
      fewer = rows;
    }
    BlockSums blocks = multiply_accumulate(products);
    Total total = add_blocks(products, blocks);
    const Var n("n");
    const Var m("m");
    const Expr sum =
        total({n % strip_.lanes, n / strip_.lanes % strip_.vectors, m, n / strip_.columns(), 0});
    out(n, m) = epilogue(inputs_, sum, n, m);
    out.vectorize(n, strip_.lanes, TailStrategy::GuardWithIf);

    for (Func each : {total.total, blocks.sums})
      each.bound(lane, 0, strip_.lanes).bound(vector, 0, strip_.vectors).vectorize(lane);
    total.total.compute_root().store_in(MemoryType::Heap);
    total.total.update()
        .reorder(lane, vector, row, total.blocks.x, total.blocks.y, panel)
        .never_partition_all()
        .vectorize(lane);
    blocks.sums.compute_at(total.total, total.blocks.x).store_in(MemoryType::Stack);
    blocks.sums.bound(row, 0, strip_.rows).unroll(vector);
    for (size_t part = 0; part < blocks.terms.size(); ++part) {
      const Var pass("pass");
      const RDom &r = blocks.terms[part];
      Stage adding = blocks.sums.update(static_cast<int>(part));
      adding.split(vector, pass, vector, panels_at_once()[part] * usual_.vectors);
      operands_.schedule_steps(part, adding, r, {pass});
    }
    operands_.pack_at(LoopLevel::root(), LoopLevel::root());
  }

 private:
  static GemmTile strip_of(GemmTile tile) {
    tile.vectors *= tile.streamed_panels;
    return tile;
  }

  std::vector<int> heights() const {
    const int fixed = inputs_.spec.m;
    if (fixed != 0) return {fixed};
    std::vector<int> rows;
    for (int each = 1; each < usual_.rows; each *= 2) rows.push_back(each);
    rows.push_back(usual_.rows);
    return rows;
  }

  // For each height.
  std::vector<int> panels_at_once() const {
    std::vector<int> counts;
    for (const int rows : heights()) {
      int panels = strip_.vectors / usual_.vectors;
      while (panels * rows > usual_.rows) panels /= 2;
      counts.push_back(panels);
    }
    return counts;
  }

  const GemmInputs &inputs_;
  const GemmTile usual_, strip_;
  TileOperands operands_;
};

}  // namespace

void schedule_streamed_gemm(const GemmInputs &inputs, const Machine &machine, Func out) {
  StreamedGemm(inputs, machine).schedule(out);
}

}  // namespace widen
