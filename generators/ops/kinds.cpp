#include "generators/ops/kinds.h"

#include "runtime/tables/gemm_variants.h"
#include "schedules/cpu/gemm/tile.h"
#include "schedules/cpu/reduce/reduce.h"

namespace widen {
namespace {

constexpr const char *kCastVariantNames[] = {"rows"};

Level plan_cast(const Spec & /*spec*/, const Machine &machine) {
  return {machine.target, {}, 1, {}};
}

}  // namespace

const KindSchedules &schedules_of(Kind kind) {
  // In the order of Kind.
  static constexpr KindSchedules kTable[kKindCount] = {
      {plan_gemm, kGemmVariantNames},
      {plan_cast, kCastVariantNames},
      {plan_reduce, kReduceVariantNames},
  };
  return kTable[kind];
}

}  // namespace widen
