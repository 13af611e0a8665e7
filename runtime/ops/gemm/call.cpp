#include "runtime/core/gemm_call.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime/core/overlap.h"
#include "runtime/reference/convert.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {
namespace {

// The optional inputs, and the axes of out that each lies along.
struct SideInput {
  enum Along { kRows, kColumns, kBoth };
  const char *name;
  widen_tensor widen_gemm_args::*tensor;
  View GemmCall::*view;
  Along along;
};
constexpr SideInput kSideInputs[] = {
    {"c", &widen_gemm_args::c, &GemmCall::c, SideInput::kBoth},
    {"gate", &widen_gemm_args::gate, &GemmCall::gate, SideInput::kBoth},
    {"bias", &widen_gemm_args::bias, &GemmCall::bias, SideInput::kColumns},
    {"a_scale", &widen_gemm_args::a_scale, &GemmCall::a_scale, SideInput::kRows},
    {"b_scale", &widen_gemm_args::b_scale, &GemmCall::b_scale, SideInput::kColumns},
    {"a_zero", &widen_gemm_args::a_zero, &GemmCall::a_zero, SideInput::kRows},
    {"b_zero", &widen_gemm_args::b_zero, &GemmCall::b_zero, SideInput::kColumns},
};

widen_status require_matrix(const widen_tensor &tensor, const char *name, View &view,
                            widen_error *error, Blocks blocks = Blocks::kRefused) {
  WIDEN_TRY(require_view(tensor, name, view, error, blocks));
  if (view.rank >= 2) return check_records(view, view.rank - 2, name, error);
  return WIDEN_INVALID(error, "%s has shape %s, but it needs at least two axes", name,
                       shape_text(view).c_str());
}

widen_status read_matrices(const widen_gemm_args &args, GemmCall &call, widen_error *error) {
  WIDEN_TRY(require_matrix(args.a, "a", call.a, error));
  WIDEN_TRY(require_matrix(args.out, "out", call.out, error));
  if (args.packed_b_on_device != nullptr &&
      (args.packed_b == nullptr ||
       reinterpret_cast<uintptr_t>(args.packed_b_on_device) % sizeof(int64_t) != 0)) {
    return WIDEN_INVALID(error,
                         "packed_b_on_device must be aligned to 8 bytes, and needs its header on "
                         "the host, in packed_b");
  }
  if (args.packed_b == nullptr) {
    // Weights that are mapped from a file may lie at any address, and no CPU's loads mind that.
    widen_tensor b = args.b;
    const uintptr_t skew = is_on_host(b) ? reinterpret_cast<uintptr_t>(b.data) % 8 : 0;
    b.data = static_cast<char *>(b.data) - skew;
    WIDEN_TRY(require_matrix(b, "b", call.b, error, Blocks::kAllowed));
    call.b.data += skew;
  } else {
    if (args.b.type != WIDEN_NO_TYPE || args.b.data != nullptr) {
      return WIDEN_INVALID(error, "give either b or packed_b, and not both");
    }
    WIDEN_TRY(open_packed(args.packed_b, args.packed_b_size, "packed_b", call.packed, error));
    if (args.packed_b_on_device != nullptr) {
      call.packed.data = static_cast<const char *>(args.packed_b_on_device);
      call.packed.on_device = true;
    }
    // b then only carries the type and the shape.
    call.b = {
        nullptr, call.packed.header.type, 2, {call.packed.header.k, call.packed.header.n}, {}};
  }
  call.m = call.a.shape[call.a.rank - 2];
  call.k = call.a.shape[call.a.rank - 1];
  call.n = call.b.shape[call.b.rank - 1];
  if (call.b.shape[call.b.rank - 2] != call.k) {
    return WIDEN_INVALID(error,
                         "a has shape %s and b has shape %s, but a needs as many columns as b has "
                         "rows; is one of them transposed?",
                         shape_text(call.a).c_str(), shape_text(call.b).c_str());
  }
  if (call.out.shape[call.out.rank - 2] != call.m || call.out.shape[call.out.rank - 1] != call.n ||
      (args.batch_reduce != 0 && call.out.rank != 2)) {
    return WIDEN_INVALID(error, "out has shape %s, but it must %s [%" PRId64 ", %" PRId64 "]",
                         shape_text(call.out).c_str(), args.batch_reduce != 0 ? "be" : "end in",
                         call.m, call.n);
  }
  return WIDEN_OK;
}

widen_status broadcast_operands(bool reduces, GemmCall &call, widen_error *error) {
  const int rank = reduces ? std::max(call.a.rank, call.b.rank) : call.out.rank;
  call.batch_rank = rank - 2;
  int64_t shape[WIDEN_MAX_RANK];
  int64_t count = 1;
  for (int axis = 0; axis < call.batch_rank; ++axis) {
    const auto extent = [&](const View &view) {
      return axis < rank - view.rank ? 1 : view.shape[axis - rank + view.rank];
    };
    shape[axis] = !reduces ? extent(call.out) : extent(extent(call.a) != 1 ? call.a : call.b);
    if (__builtin_mul_overflow(count, shape[axis], &count) || (reduces && count > kMaxExtent)) {
      return WIDEN_INVALID(error, "a and b have more than %" PRId64 " batches to reduce",
                           kMaxExtent);
    }
  }
  call.batches = reduces ? 1 : count;
  call.reduced = reduces ? count : 1;
  shape[rank - 2] = call.m;
  shape[rank - 1] = call.k;
  WIDEN_TRY(stretch(call.a, "a", shape, rank, error));
  shape[rank - 2] = call.k;
  shape[rank - 1] = call.n;
  return stretch(call.b, "b", shape, rank, error);
}

widen_status read_side_inputs(const widen_gemm_args &args, GemmCall &call, widen_error *error) {
  for (const SideInput &input : kSideInputs) {
    View &view = call.*input.view;
    WIDEN_TRY(make_view(args.*input.tensor, input.name, view, error));
    if (!view.present()) continue;
    View wanted = call.out;
    if (input.along != SideInput::kBoth) --wanted.rank;
    if (input.along == SideInput::kColumns) wanted.shape[wanted.rank - 1] = call.n;
    WIDEN_TRY(stretch(view, input.name, wanted.shape, wanted.rank, error));
  }
  if (call.a_zero.present() && is_integer(call.a.type) && call.a_zero.type != call.a.type) {
    return WIDEN_INVALID(error, "a_zero is %s, but it must have the type of a, which is %s",
                         info(call.a_zero.type).name, info(call.a.type).name);
  }
  if (call.b_zero.present() && is_integer(call.b.type) && call.b_zero.type != call.b.type) {
    return WIDEN_INVALID(error, "b_zero is %s, but it must have the type of b, which is %s",
                         info(call.b_zero.type).name, info(call.b.type).name);
  }
  return WIDEN_OK;
}

widen_status derive_spec(const widen_gemm_args &args, GemmCall &call, widen_error *error) {
  if (args.accumulator != WIDEN_NO_TYPE && !is_type(args.accumulator)) {
    return WIDEN_INVALID(error, "accumulator is %d, which is no widen_type", args.accumulator);
  }
  if (args.order != WIDEN_ORDER_FIXED && args.order != WIDEN_ORDER_ANY) {
    return WIDEN_INVALID(error, "order is %d, which is no widen_order", args.order);
  }
  WIDEN_TRY(check_activation(args.activation, error));
  // An axis of extent 1 suits either layout, and so does an empty matrix.
  const auto layout = [](const View &view) {
    const auto dense = [&](int axis) { return view.strides[axis] == 1 || view.shape[axis] == 1; };
    const bool row_major = dense(view.rank - 1);
    const bool transposed = dense(view.rank - 2);
    if ((row_major && transposed) || view.elements() == 0) return kEitherLayout;
    return row_major ? 1 : transposed ? 2 : 0;
  };
  Spec &spec = call.spec;
  spec.a = call.a.type;
  spec.b = call.b.type;
  spec.acc = args.accumulator;
  spec.out = call.out.type;
  spec.m = static_cast<int32_t>(call.m);
  spec.n = static_cast<int32_t>(call.n);
  spec.k = static_cast<int32_t>(call.k);
  spec.a_layout = layout(call.a);
  spec.b_layout = call.packed.present() ? kPackedB : layout(call.b);
  spec.batch_reduce = args.batch_reduce != 0 ? 1 : 0;
  spec.order = args.order;
  spec.quantize_a = args.quantize_a != 0 ? 1 : 0;
  spec.a_zero = call.a_zero.present() ? 1 : 0;
  spec.b_zero = call.b_zero.present() ? 1 : 0;
  spec.scale = args.scale != nullptr ? 1 : 0;
  spec.a_scale = call.a_scale.type;
  spec.b_scale = call.b_scale.type;
  spec.alpha = args.alpha != nullptr ? 1 : 0;
  spec.c = call.c.type;
  spec.gate = call.gate.type;
  spec.bias = call.bias.type;
  spec.activation = args.activation;
  spec.clamp = args.clamp_min != nullptr || args.clamp_max != nullptr ? 1 : 0;
  spec.out_zero = args.out_zero != nullptr ? 1 : 0;
  return complete(spec, error);
}

widen_status read_clamp(const widen_gemm_args &args, GemmCall &call, widen_error *error) {
  if (args.clamp_min != nullptr) call.clamp_min = *args.clamp_min;
  if (args.clamp_max != nullptr) call.clamp_max = *args.clamp_max;
  if (!(call.clamp_min <= call.clamp_max)) {
    return WIDEN_INVALID(error, "the clamp is from %g to %g; give two numbers, the lesser first",
                         call.clamp_min, call.clamp_max);
  }
  reference::store_double(WIDEN_I64, call.clamp_min, &call.integer_min);
  reference::store_double(WIDEN_I64, call.clamp_max, &call.integer_max);
  return WIDEN_OK;
}

widen_status read_scalars(const widen_gemm_args &args, GemmCall &call, widen_error *error) {
  if (args.scale != nullptr) call.scale = *args.scale;
  if (args.alpha != nullptr) call.alpha = *args.alpha;
  if (args.beta != nullptr) call.beta = *args.beta;
  if (args.out_zero != nullptr) call.out_zero = *args.out_zero;
  if (call.spec.clamp != 0) WIDEN_TRY(read_clamp(args, call, error));
  if (args.beta != nullptr && call.beta != 0 && !call.c.present()) {
    return WIDEN_INVALID(error, "beta is %g, but there is no c to multiply by it", call.beta);
  }
  if (is_integer(call.spec.acc) && is_integer(call.c.type) && call.beta != 0 && call.beta != 1) {
    return WIDEN_INVALID(error,
                         "beta is %g, but an integer c is added exactly, so beta must be 0 or 1; "
                         "give a float c to scale it",
                         call.beta);
  }
  const TypeInfo &out = info(call.out.type);
  if (args.out_zero != nullptr && (call.out_zero < out.lowest() || call.out_zero > out.highest())) {
    return WIDEN_INVALID(error, "out_zero is %" PRId64 ", but %s runs from %" PRId64 " to %" PRId64,
                         call.out_zero, out.name, out.lowest(), out.highest());
  }
  if (epilogue_type(call.spec) == WIDEN_F32) {
    for (const auto &[factor, name] :
         {std::pair{call.scale, "scale"}, {call.alpha, "alpha"}, {call.beta, "beta"}}) {
      const auto rounded = static_cast<float>(factor);
      if (std::isfinite(factor) && factor != 0 && (rounded == 0 || std::isinf(rounded)))
        return WIDEN_INVALID(error, "%s is %g, which f32 cannot hold; use acc=f64", name, factor);
    }
    for (double *scalar :
         {&call.scale, &call.alpha, &call.beta, &call.clamp_min, &call.clamp_max}) {
      *scalar = static_cast<float>(*scalar);
    }
  }
  if (call.beta == 0) call.c.type = WIDEN_NO_TYPE;
  if (call.alpha == 0 || call.reduced == 0) call.k = 0;
  return WIDEN_OK;
}

widen_status check_memory(const GemmCall &call, widen_error *error) {
  const auto check_input = [&](const View &view, const char *name) {
    WIDEN_TRY(check_data(view, name, error));
    return check_no_overlap(call.out, view, name, error);
  };
  WIDEN_TRY(check_data(call.out, "out", error));
  WIDEN_TRY(check_no_self_overlap(call.out, error));
  if (call.k > 0) {
    WIDEN_TRY(check_input(call.a, "a"));
    WIDEN_TRY(call.packed.present()
                  ? check_input(byte_range(call.packed.data, call.packed.header.size()), "packed_b")
                  : check_input(as_bytes(call.b, call.batch_rank), "b"));
  }
  for (const SideInput &input : kSideInputs) {
    const View &view = call.*input.view;
    if (!view.present() || (input.along == SideInput::kBoth && same_elements(view, call.out)))
      continue;
    WIDEN_TRY(check_input(view, input.name));
  }
  return WIDEN_OK;
}

int64_t largest_reach(widen_type type, View zeros) {
  if (!zeros.present()) return reach(type);
  // Reading these would wait for the GPU.
  if (zeros.device != WIDEN_DEVICE_CPU) return reach(type, info(type).lowest());
  zeros = without_repeats(zeros);
  int64_t largest = 0;
  for (int64_t index = 0, count = zeros.elements(); index < count; ++index) {
    const char *zero = zeros.at(zeros.offset_of(index, zeros.rank));
    largest = std::max(largest, reach(type, reference::load_integer(type, zero)));
  }
  return largest;
}

widen_status check_range(const GemmCall &call, widen_error *error) {
  if (is_float(call.spec.acc)) return WIDEN_OK;
  const int64_t terms = call.k * call.reduced;
  // Most calls fit whatever their zero points are, and need not read them.
  const auto span = [](widen_type type) { return reach(type, info(type).lowest()); };
  if (static_cast<__int128>(terms) * span(call.a.type) * span(call.b.type) <=
      info(call.spec.acc).highest()) {
    return WIDEN_OK;
  }
  return check_sum_fits(call.spec, terms, largest_reach(call.a.type, call.a_zero),
                        largest_reach(call.b.type, call.b_zero), error);
}

}  // namespace

widen_status check_sum_fits(const Spec &spec, int64_t terms, int64_t a_reach, int64_t b_reach,
                            widen_error *error) {
  const int64_t most = info(spec.acc).highest() / (a_reach * b_reach);
  if (terms <= most) return WIDEN_OK;
  return fail(error, WIDEN_COULD_OVERFLOW,
              "a sum of %" PRId64
              " products of %s by %s could overflow %s, which is safe up to "
              "%" PRId64 "; %s",
              terms, info(spec.a).name, info(spec.b).name, info(spec.acc).name, most,
              spec.acc == WIDEN_I64 ? "split the sum" : "use an i64 accumulator (--acc i64)");
}

widen_status follow_devices(const GemmCall &call, widen_target &target, widen_error *error) {
  WIDEN_TRY(follow_device(call.a, "a", target, error));
  WIDEN_TRY(follow_device(call.b, "b", target, error));
  for (const SideInput &input : kSideInputs) {
    WIDEN_TRY(follow_device(call.*input.view, input.name, target, error));
  }
  return follow_device(call.out, "out", target, error);
}

uint32_t steps_of(const GemmCall &call) {
  const auto step = [](bool taken, GemmStep bit) { return taken ? uint32_t{bit} : 0; };
  return step(call.a_scale.present(), kStepAScale) | step(call.b_scale.present(), kStepBScale) |
         step(call.c.present(), kStepC) | step(call.bias.present(), kStepBias) |
         step(call.spec.activation == WIDEN_ACTIVATION_RELU, kStepRelu) |
         step(call.spec.activation == WIDEN_ACTIVATION_GELU, kStepGelu) |
         step(call.spec.activation == WIDEN_ACTIVATION_SILU, kStepSilu) |
         step(call.spec.activation == WIDEN_ACTIVATION_GELU_TANH, kStepGeluTanh) |
         step(call.gate.present(), kStepGate);
}

uint64_t scalar_bits(const Spec &kernel, double value, int64_t integer) {
  const widen_type type = epilogue_type(kernel);
  const auto single = static_cast<float>(value);
  uint64_t bits = type == WIDEN_I64 ? integer : 0;
  if (type == WIDEN_F32) memcpy(&bits, &single, sizeof(single));
  if (type == WIDEN_F64) memcpy(&bits, &value, sizeof(value));
  return bits;
}

widen_status check_gemm(const widen_gemm_args &args, GemmCall &call, widen_error *error) {
  WIDEN_TRY(read_matrices(args, call, error));
  WIDEN_TRY(broadcast_operands(args.batch_reduce != 0, call, error));
  WIDEN_TRY(read_side_inputs(args, call, error));
  WIDEN_TRY(derive_spec(args, call, error));
  WIDEN_TRY(read_scalars(args, call, error));
  if (call.out.elements() == 0) return WIDEN_OK;
  WIDEN_TRY(check_memory(call, error));
  return check_range(call, error);
}

}  // namespace widen
