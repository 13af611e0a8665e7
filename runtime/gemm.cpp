#include "runtime/reference/gemm.h"
#include "runtime/entry_points.h"
#include "runtime/execution.h"
#include "runtime/float_mode.h"
#include "runtime/gemm_call.h"

namespace widen {

widen_status gemm(const Library &library, const widen_gemm_args *given, widen_error *error) {
  const ContractFloatMode mode;
  widen_gemm_args args;
  WIDEN_TRY(read_sized(given, args, "widen_gemm_args", error));
  Execution execution;
  WIDEN_TRY(execution.prepare(args.context, error));
  GemmCall call;
  WIDEN_TRY(check_gemm(args, call, error));
  if (call.out.elements() == 0) return WIDEN_OK;
  Selection selection;
  WIDEN_TRY(select_kernel(library, call.spec, execution.context().target, selection, error));
  return reference::gemm(call, execution, error);
}

}  // namespace widen
