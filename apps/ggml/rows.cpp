// SOFT_MAX, RMS_NORM and NORM.
#include "apps/ggml/operations.h"
#include "apps/ggml/threads.h"

namespace widen::ggml {
namespace {

bool takes_rows(const ggml_tensor &node) {
  return is_f32(node) && is_f32(*node.src[0]);
}

// Of src[0] * scale + slope * mask. A head's sink counts as one more element, and is then dropped.
void soft_max(const ggml_tensor &node, const widen_context &context, Shared &) {
  const ggml_tensor *mask = node.src[1];
  const ggml_tensor *sinks = node.src[2];
  const float scale = real_parameter(node, 0);
  const int64_t length = node.ne[0];
  const int64_t whole = length + (sinks != nullptr ? 1 : 0);
  share_rows(context, ggml_nrows(&node), length, [&](int64_t first, int64_t end, auto &alone) {
    const auto scores = floats((end - first) * whole);
    for (int64_t at = first; at < end; ++at) {
      const Row row(node, at);
      const float *in = row.floats_in(*node.src[0]);
      float *own = &scores[(at - first) * whole];
      if (mask != nullptr) {
        const float slope = slope_of(row.i2, node.ne[2], real_parameter(node, 1));
        decode(*mask, row_at(*mask, row.i1, row.i2 % mask->ne[2], row.i3 % mask->ne[3]), 1, own,
               alone);
        for (int64_t i = 0; i < length; ++i) own[i] = in[i] * scale + slope * own[i];
      } else {
        for (int64_t i = 0; i < length; ++i) own[i] = in[i] * scale;
      }
      if (sinks != nullptr) own[length] = static_cast<float *>(sinks->data)[row.i2];
    }
    const View all{scores.get(), WIDEN_F32, 2, {end - first, whole}, {whole, 1}};
    widen_softmax_args args{};
    args.in = args.out = all;
    call(softmax, args, &alone);
    for (int64_t at = first; at < end; ++at)
      std::copy_n(&scores[(at - first) * whole], length, Row(node, at).floats_in(node));
  });
}

template <decltype(rms_norm) *kKernel>
void norm(const ggml_tensor &node, const widen_context &context, Shared &) {
  const View in = view_of(*node.src[0]);
  const View out = view_of(node);
  const double eps = real_parameter(node, 0);
  widen_norm_args args{};
  args.in = in;
  args.out = out;
  args.eps = &eps;
  call(kKernel, args, &context);
}

}  // namespace

const Operation kSoftMax = {takes_rows, soft_max};
const Operation kRmsNorm = {takes_rows, norm<rms_norm>};
const Operation kLayerNorm = {takes_rows, norm<layer_norm>};

}  // namespace widen::ggml
