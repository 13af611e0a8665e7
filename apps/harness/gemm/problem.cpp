#include "apps/harness/gemm/problem.h"

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "apps/harness/copies.h"
#include "apps/harness/cuda_peers.h"
#include "apps/harness/gpu_memory.h"
#include "runtime/core/gemm_call.h"
#include "runtime/ops/entry_points.h"

namespace widen::harness {
namespace {

widen_gemm_args with_packed(widen_gemm_args args, const GuardedMemory &packed) {
  args.b = {};
  args.packed_b = packed.data();
  args.packed_b_size = packed.size();
  return args;
}

}  // namespace

widen_gemm_args GemmProblem::args(const widen_context &context, GpuMemory *gpu) const {
  const auto pointer_to = [](const auto &value) { return value ? &*value : nullptr; };
  widen_gemm_args call{};
  call.struct_size = sizeof(call);
  call.context = &context;
  call.a = argument(a, gpu);
  call.b = argument(b, packs_b ? nullptr : gpu);
  call.out = argument(out, gpu);
  call.accumulator = accumulator;
  call.order = order;
  call.batch_reduce = batch_reduce ? 1 : 0;
  call.activation = activation;
  call.quantize_a = quantize_a ? 1 : 0;
  call.c = argument(c, gpu);
  call.gate = argument(gate, gpu);
  call.bias = argument(bias, gpu);
  call.a_scale = argument(a_scale, gpu);
  call.b_scale = argument(b_scale, gpu);
  // The zero points stay, since the host checks them.
  call.a_zero = a_zero.c_tensor();
  call.b_zero = b_zero.c_tensor();
  call.alpha = pointer_to(alpha);
  call.beta = pointer_to(beta);
  call.scale = pointer_to(scale);
  call.clamp_min = pointer_to(clamp_min);
  call.clamp_max = pointer_to(clamp_max);
  call.out_zero = pointer_to(out_zero);
  return call;
}

widen_pack_args GemmProblem::pack_args(const widen_context &context) const {
  widen_pack_args call{};
  call.struct_size = sizeof(call);
  call.context = &context;
  call.b = b.c_tensor();
  call.a_type = a.type();
  call.accumulator = accumulator;
  return call;
}

std::string GemmProblem::text() const {
  const std::string line = tensors_text({{"a", a},
                                         {"b", b},
                                         {"out", out},
                                         {"c", c},
                                         {"gate", gate},
                                         {"bias", bias},
                                         {"a-scale", a_scale},
                                         {"b-scale", b_scale},
                                         {"a-zero", a_zero},
                                         {"b-zero", b_zero}});
  Text options;
  if (c.present() && &c.memory() == &out.memory()) options.add(", c is out");
  if (gate.present() && &gate.memory() == &out.memory()) options.add(", gate is out");
  for (const auto &[name, value] : {std::pair{"alpha", alpha},
                                    {"beta", beta},
                                    {"scale", scale},
                                    {"clamp-min", clamp_min},
                                    {"clamp-max", clamp_max}}) {
    if (value) options.add(", %s %.17g", name, *value);
  }
  if (out_zero) options.add(", out-zero %" PRId64, *out_zero);
  if (activation != 0) add_choice(options.add(", "), kActivationChoices, activation);
  for (const auto &[name, on] : {std::pair{"order any", order == WIDEN_ORDER_ANY},
                                 {"batch-reduce", batch_reduce},
                                 {"quantize-a", quantize_a},
                                 {"b packed", packs_b}}) {
    if (on) options.add(", %s", name);
  }
  return line + options.c_str();
}

widen_status GemmProblem::prepare(const Library &library, const widen_context &context,
                                  GpuMemory *gpu, Call &call, widen_error *error) const {
  widen_gemm_args given = args(context, gpu);
  std::unique_ptr<GuardedMemory> packed;
  if (packs_b) {
    WIDEN_TRY(pack(library, pack_args(context), packed, error));
    given = with_packed(given, *packed);
    if (gpu != nullptr) given.packed_b_on_device = gpu->place(*packed);
  }
  const auto copies =
      from_memory ? std::make_shared<Copies>(packs_b ? *packed : b.memory()) : nullptr;
  call = [given, copies, kept = std::shared_ptr<GuardedMemory>(std::move(packed))](
             const Library &with, widen_error *why) {
    if (!copies) return gemm(with, &given, why);
    widen_gemm_args next = given;
    if (kept) next.packed_b = copies->next(given.packed_b);
    if (!kept) next.b.data = copies->next(given.b.data);
    return gemm(with, &next, why);
  };
  return WIDEN_OK;
}

widen_status GemmProblem::run_packed(const Library &library, const widen_context &context,
                                     const GuardedMemory &packed, widen_error *error) const {
  const widen_gemm_args call = with_packed(args(context), packed);
  return gemm(library, &call, error);
}

std::function<bool()> GemmProblem::cublas(GpuMemory &gpu) const {
  // It takes bytes of B as [N, K], whichever way they lie.
  const bool takes_b = b.c_tensor().strides == nullptr || b.type() == WIDEN_I8;
  if (a.c_tensor().strides != nullptr || !takes_b) return {};
  return cublas_product(gpu.place(a), gpu.place(b), gpu.place(out));
}

widen_status GemmProblem::run_reference(widen_error *error) const {
  GemmProblem plain = *this;
  plain.packs_b = false;
  plain.order = WIDEN_ORDER_FIXED;
  return plain.run(with_reference(), make_context(WIDEN_TARGET_REFERENCE), error);
}

int64_t longest_sum(const Spec &spec) {
  if (is_float(spec.acc)) return INT64_MAX;
  const auto worst = [](widen_type type, int32_t has_zero) {
    return reach(type, has_zero != 0 ? info(type).lowest() : 0);
  };
  return info(spec.acc).highest() / (worst(spec.a, spec.a_zero) * worst(spec.b, spec.b_zero));
}

widen_status pack(const Library &library, widen_pack_args args,
                  std::unique_ptr<GuardedMemory> &packed, widen_error *error) {
  constexpr int64_t kAlignment = 8;
  size_t size = 0;
  args.packed_size = &size;
  WIDEN_TRY(gemm_pack(library, &args, error));
  packed = std::make_unique<GuardedMemory>(round_up(static_cast<int64_t>(size), kAlignment));
  // Stale bytes must not matter. These are NaN in every float type.
  std::fill(packed->begin(), packed->end(), '\xFF');
  args.packed = packed->data();
  args.packed_capacity = size;
  WIDEN_TRY(gemm_pack(library, &args, error));
  packed->forbid_writes();
  return WIDEN_OK;
}

}  // namespace widen::harness
