#include "schedules/lowering/prefetch.h"

#include <utility>

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class Prefetcher : public IRMutator {
 public:
  Prefetcher(std::string input, int bytes) : input_(std::move(input)), bytes_(bytes) {}

 private:
  using IRMutator::visit;

  Expr visit(const Load *op) override {
    const auto *ramp = op->index.as<Ramp>();
    if (op->name != input_ || ramp == nullptr || !ramp->base.type().is_scalar()) return op;
    const Expr ahead = cast<int64_t>(ramp->base) * op->type.bytes() + bytes_;
    // Hints for every other line are far slower than none.
    Expr hinted = op;
    for (int at = 0; at < op->type.bytes() * op->type.lanes(); at += kCacheLineBytes)
      hinted = with_prefetch(hinted, input_, ahead + at);
    return hinted;
  }

  std::string input_;
  int bytes_;
};

}  // namespace

Expr with_prefetch(const Expr &value, const std::string &input, const Expr &offset, Cache into) {
  constexpr int kRead = 0;
  constexpr int kData = 1;
  const Expr start = reinterpret<uint64_t>(Variable::make(Handle(), input));
  const Expr address = reinterpret(Handle(), start + reinterpret<uint64_t>(offset));
  // Halide's runtime has declared this.
  const Expr hint = Call::make(Int(32), "llvm.prefetch.p0",
                               {address, kRead, static_cast<int>(into), kData}, Call::Extern);
  return Call::make(value.type(), Call::return_second, {hint, value}, Call::Intrinsic);
}

void prefetch_ahead(Halide::Pipeline pipeline, const std::string &input, int bytes) {
  pipeline.add_custom_lowering_pass(new Prefetcher(input, bytes));
}

}  // namespace widen
