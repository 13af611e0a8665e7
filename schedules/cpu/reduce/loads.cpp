#include <utility>

#include "schedules/cpu/reduce/reduce.h"
#include "schedules/lowering/prefetch.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// LLVM splits a load that is only widened into one for each half, and rows then stream more slowly.
// It keeps the load whole for an OR with a zero that it cannot see: the top bit of the address.
class WholeLineLoader : public IRMutator {
 public:
  explicit WholeLineLoader(std::string input) : input_(std::move(input)) {}

 private:
  using IRMutator::visit;

  Expr visit(const Load *op) override {
    if (op->name != input_ || op->type.bytes() * op->type.lanes() != kCacheLineBytes) return op;
    const Expr zero = reinterpret<uint64_t>(Variable::make(Handle(), input_)) >> 63;
    return Expr(op) | Broadcast::make(cast(op->type.element_of(), zero), op->type.lanes());
  }

  std::string input_;
};

}  // namespace

void schedule_row_loads(Halide::Pipeline pipeline, const std::string &input,
                        const Operation &operation, const Machine &machine) {
  const Spec &spec = operation.spec();
  const bool widens = !selects(spec.op) && !operation.takes_pairs() && info(spec.in).bytes() < 4;
  // Only x86 has such vectors, and its programs have no addresses in the upper half.
  if (widens && machine.vector_bytes == kCacheLineBytes) {
    pipeline.add_custom_lowering_pass(new WholeLineLoader(input));
  }
  prefetch_ahead(pipeline, input, machine.row_prefetch_bytes);
}

// A prefetch slows the light loops.
void schedule_line_loads(Halide::Pipeline pipeline, const std::string &input,
                         const Operation &operation, const Machine &machine) {
  const Spec &spec = operation.spec();
  const int bytes = info(spec.in).bytes();
  const bool light = selects(spec.op) ? bytes == 1 && !finds_index(spec.op)
                                      : bytes >= 4 && !keeps_scaled_sum(spec);
  if (machine.line_prefetch_bytes != 0 && !light)
    prefetch_ahead(pipeline, input, machine.line_prefetch_bytes);
}

// Its lines are read out of order, so each asks for one of a later vector.
void schedule_transposed_loads(const Halide::Pipeline &pipeline, const std::string &input) {
  prefetch_ahead(pipeline, input, kRadix * kTransposedBytes);
}

}  // namespace widen
