#include "generators/kinds.h"

#include "schedules/cpu/reduce.h"

namespace widen {
namespace {

constexpr const char *kCastVariantNames[] = {"rows"};

Level plan_cast(const Spec & /*spec*/, const Machine &machine) {
  return {machine.target, {}, 1, {}};
}

Level plan_nothing(const Spec & /*spec*/, const Machine &machine) {
  return {machine.target, {}, 0, {}};
}

}  // namespace

const KindSchedules &schedules_of(Kind kind) {
  // In the order of Kind.
  static constexpr KindSchedules kTable[kKindCount] = {
      {plan_nothing, nullptr},
      {plan_cast, kCastVariantNames},
      {plan_reduce, kReduceVariantNames},
  };
  return kTable[kind];
}

}  // namespace widen
