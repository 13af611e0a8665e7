// MUL_MAT and MUL_MAT_ID. The weights are src[0], with a row for each column of the result.
#include <mutex>
#include <set>

#include "apps/ggml/operations.h"
#include "apps/ggml/threads.h"
#include "apps/ggml/weights.h"

namespace widen::ggml {
namespace {

bool takes_product(const ggml_tensor &node) {
  // A hint says that the weights are a Hadamard matrix. ggml then only adds, a row at a time.
  const bool has_hint = node.op == GGML_OP_MUL_MAT && node.op_params[1] != 0;
  return !has_hint && is_f32(node) && can_decode(node.src[0]->type) &&
         can_decode(node.src[1]->type) && has_dense_rows(*node.src[0]) &&
         has_dense_rows(*node.src[1]);
}

void warn_once_of(const ggml_tensor &weights) {
  static std::mutex lock;
  static std::set<ggml_type> named;
  const std::lock_guard guard(lock);
  if (kernels_of(weights.type).multiply != nullptr || !named.insert(weights.type).second) return;
  GGML_LOG_WARN("Widen: no kernel for %s, so ggml decodes it; that is slower, but keeps the bits\n",
                ggml_get_type_traits(weights.type)->type_name);
}

void multiply_decoded(const ggml_tensor &weights, int64_t i2, int64_t i3, const View &a,
                      const View &out, const widen_context &context) {
  warn_once_of(weights);
  // A strip of weights stays in L2. Many rows repay a wider one.
  const int64_t width = a.shape[a.rank - 2] > 16 ? 64 : 16;
  const int64_t k = weights.ne[0];
  const int64_t n = weights.ne[1];
  share(context, (n + width - 1) / width, [&](int64_t strip, const widen_context &alone) {
    const int64_t first = strip * width;
    const int64_t count = std::min(width, n - first);
    const auto decoded = floats(count * k);
    decode(weights, row_at(weights, first, i2, i3), count, decoded.get(), alone);
    const View b{decoded.get(), WIDEN_F32, 2, {k, count}, {1, k}};
    View part = out;
    part.data = static_cast<const float *>(out.data) + first;
    part.shape[out.rank - 1] = count;
    widen_gemm_args args{};
    args.a = a;
    args.b = b;
    args.out = part;
    call(gemm_f32, args, &alone);
  });
}

// By one matrix of the node's weights.
void multiply(const ggml_tensor &node, int64_t i2, int64_t i3, const View &a, const View &out,
              const widen_context &context) {
  const ggml_tensor &weights = *node.src[0];
  if (decodes_weights(node)) return multiply_decoded(weights, i2, i3, a, out, context);
  View b{};
  widen_gemm_args args{};
  set_weights(weights, i2, i3, b, args);
  args.a = a;
  args.out = out;
  args.quantize_a = ggml_get_type_traits(weights.type)->blck_size > 1 ? 1 : 0;
  call(kernels_of(weights.type).multiply, args, &context);
}

// Each matrix of the weights serves a block of neighbouring batches.
void mul_mat(const ggml_tensor &node, const widen_context &context, Shared &) {
  const ggml_tensor &weights = *node.src[0];
  const ggml_tensor &rows = *node.src[1];
  View all = view_of(rows);
  std::unique_ptr<float[]> widened;
  if (rows.type != GGML_TYPE_F32) {
    const int64_t area = rows.ne[1] * rows.ne[0];
    widened = floats(ggml_nrows(&rows) * rows.ne[0]);
    for (int64_t matrix = 0; matrix < rows.ne[2] * rows.ne[3]; ++matrix) {
      decode(rows, Row(rows, matrix * rows.ne[1]).in(rows), rows.ne[1], &widened[matrix * area],
             context);
    }
    all = {widened.get(), WIDEN_F32, 4, all.shape, {rows.ne[2] * area, area, rows.ne[0], 1}};
  }
  const auto block_of = [&](View view, int64_t i2, int64_t i3) {
    view.shape[0] /= weights.ne[3];
    view.shape[1] /= weights.ne[2];
    view.data = static_cast<const float *>(view.data) + i3 * view.shape[0] * view.strides[0] +
                i2 * view.shape[1] * view.strides[1];
    return view;
  };
  const std::vector<int64_t> costs(weights.ne[2] * weights.ne[3], 1);
  spread(context, costs, [&](int64_t matrix, const widen_context &own) {
    const int64_t i2 = matrix % weights.ne[2];
    const int64_t i3 = matrix / weights.ne[2];
    multiply(node, i2, i3, block_of(all, i2, i3), block_of(view_of(node), i2, i3), own);
  });
}

// Row i1 of token i2 goes to the expert ids[i1, i2]. Each expert's rows are gathered, and
// multiplied at once.
void mul_mat_id(const ggml_tensor &node, const widen_context &context, Shared &) {
  const ggml_tensor &rows = *node.src[1];
  const ggml_tensor &ids = *node.src[2];
  const int64_t k = rows.ne[0];
  const int64_t n = node.ne[0];
  std::map<int32_t, std::vector<Row>> by_expert;
  for (int64_t index = 0; index < ggml_nrows(&node); ++index) {
    const Row row(node, index);
    const int32_t id = *reinterpret_cast<int32_t *>(row_at(ids, row.i2) + row.i1 * ids.nb[0]);
    if (id < -1 || id >= node.src[0]->ne[2])
      throw std::out_of_range("there is no expert " + std::to_string(id));
    if (id == -1) {
      std::fill_n(row.floats_in(node), n, 0);
    } else {
      by_expert[id].push_back(row);
    }
  }
  std::vector<int32_t> experts;
  std::vector<int64_t> costs;
  for (const auto &[id, own] : by_expert) {
    experts.push_back(id);
    costs.push_back(static_cast<int64_t>(own.size()));
  }
  spread(context, costs, [&](int64_t job, const widen_context &own) {
    const int64_t m = costs[job];
    const auto in = floats(m * (k + n));
    float *out = &in[m * k];
    const std::vector<Row> &its = by_expert.at(experts[job]);
    for (int64_t at = 0; at < m; ++at)
      decode(rows, row_at(rows, its[at].i1 % rows.ne[1], its[at].i2), 1, &in[at * k], own);
    multiply(node, experts[job], 0, {in.get(), WIDEN_F32, 2, {m, k}, {k, 1}},
             {out, WIDEN_F32, 2, {m, n}, {n, 1}}, own);
    for (int64_t at = 0; at < m; ++at) std::copy_n(out + at * n, n, its[at].floats_in(node));
  });
}

}  // namespace

bool decodes_weights(const ggml_tensor &node) {
  // A model may ask that the rows keep more than the eight bits of GGML_PREC_Q8, which is 30.
  const int32_t precision = node.op_params[3];
  const bool must_not_round = precision != 0 && precision < 30;
  const ggml_type type = node.src[0]->type;
  return kernels_of(type).multiply == nullptr ||
         (must_not_round && ggml_get_type_traits(type)->blck_size > 1);
}

const Operation kMulMat = {takes_product, mul_mat};
const Operation kMulMatId = {takes_product, mul_mat_id};

}  // namespace widen::ggml
