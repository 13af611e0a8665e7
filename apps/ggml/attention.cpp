// FLASH_ATTN_EXT, and SET_ROWS, which fills its cache. The sources are Q, K and V, each as
// [batch, head, position, element], then a mask, sinks and a list of cells.
#include <cstring>

#include "apps/ggml/cells.h"
#include "apps/ggml/operations.h"
#include "apps/ggml/threads.h"

namespace widen::ggml {
namespace {

bool takes_attention(const ggml_tensor &node) {
  const auto is_cache = [](const ggml_tensor *cache) {
    return can_decode(cache->type) && has_dense_rows(*cache);
  };
  // A newer ggml may have sources that this does not know.
  return is_f32(node) && is_f32(*node.src[0]) && is_cache(node.src[1]) && is_cache(node.src[2]) &&
         node.src[6] == nullptr;
}

// Otherwise K and V are decoded to f32.
bool has_kernel(const ggml_tensor &node) {
  return node.src[1]->type == node.src[2]->type && kernels_of(node.src[1]->type).attend != nullptr;
}

// One call of the kernel.
struct Part {
  const QueryRun &run;
  int64_t batch, head, heads;
};

// The part's K or V, as [head, key, element]. Where they cannot be read in place, the part has one
// head of them, which is gathered into `copy`.
View cells_of(const ggml_tensor &node, const ggml_tensor &cache, const Part &part,
              std::unique_ptr<float[]> &copy, const widen_context &context) {
  const QueryRun &run = part.run;
  const int64_t sharing = node.ne[1] / cache.ne[2];
  const int64_t length = cache.ne[0];
  const char *start =
      row_at(cache, 0, part.head / sharing, part.batch / (node.ne[3] / cache.ne[3]));
  const bool is_decoded = !has_kernel(node);
  View view{start + run.cells[0] * cache.nb[1],
            is_decoded ? WIDEN_F32 : kernels_of(cache.type).type,
            3,
            {(part.heads + sharing - 1) / sharing, run.keys(), length},
            {stride_of(cache, 2), stride_of(cache, 1), 1}};
  if (run.is_in_place && !is_decoded) return view;

  copy = floats(run.keys() * length);
  view.data = copy.get();
  view.strides = {0, length, 1};
  const size_t bytes = length * cache.nb[0];
  share_rows(context, run.keys(), length, [&](int64_t key, int64_t end, const auto &alone) {
    for (int64_t count = 0; key < end; key += count) {
      const char *from = start + run.cells[key] * cache.nb[1];
      for (count = 1; is_decoded && key + count < end; ++count) {
        if (run.cells[key + count] != run.cells[key] + count) break;
      }
      if (is_decoded) {
        decode(cache, from, count, &copy[key * length], alone);
      } else {
        memcpy(reinterpret_cast<char *>(copy.get()) + key * bytes, from, bytes);
      }
    }
  });
  return view;
}

void attend(const ggml_tensor &node, const Part &part, const widen_context &context) {
  const QueryRun &run = part.run;
  const ggml_tensor &queries = *node.src[0];
  if (run.cells.empty()) {
    for (int64_t query = run.first; query < run.first + run.count; ++query)
      memset(row_at(node, part.head, query, part.batch), 0, part.heads * node.nb[1]);
    return;
  }
  std::unique_ptr<float[]> k_copy;
  std::unique_ptr<float[]> v_copy;
  const View k = cells_of(node, *node.src[1], part, k_copy, context);
  const View v = cells_of(node, *node.src[2], part, v_copy, context);
  const View q{row_at(queries, run.first, part.head, part.batch),
               WIDEN_F32,
               3,
               {part.heads, run.count, queries.ne[0]},
               {stride_of(queries, 2), stride_of(queries, 1), 1}};
  const View out{row_at(node, part.head, run.first, part.batch),
                 WIDEN_F32,
                 3,
                 {part.heads, run.count, node.ne[0]},
                 {stride_of(node, 1), stride_of(node, 2), 1}};
  const double scale = real_parameter(node, 0);
  const double softcap = real_parameter(node, 2);
  widen_attention_args args{};
  args.q = q;
  args.k = k;
  args.v = v;
  args.out = out;
  args.scale = &scale;
  args.causal = run.is_causal ? 1 : 0;
  if (softcap != 0) args.softcap = &softcap;
  if (const ggml_tensor *sinks = node.src[4]) {
    args.sinks = widen_tensor_of(static_cast<float *>(sinks->data) + part.head, WIDEN_F32, 1,
                                 &part.heads, nullptr);
  }

  std::vector<float> sloped;
  if (const float slope = slope_of(part.head, node.ne[1], real_parameter(node, 1)); slope != 1) {
    sloped = run.mask;
    for (float &each : sloped) each *= slope;
  }
  const View mask{(sloped.empty() ? run.mask : sloped).data(),
                  WIDEN_F32,
                  2,
                  {run.count, run.keys()},
                  {run.keys(), 1}};
  if (!run.mask.empty()) args.mask = mask;
  call(has_kernel(node) ? kernels_of(node.src[1]->type).attend : attend_f32, args, &context);
}

void flash_attention(const ggml_tensor &node, const widen_context &context, Shared &shared) {
  const ggml_tensor *mask = node.src[3];
  const int64_t heads = node.ne[1];
  const int64_t mask_heads = mask != nullptr ? mask->ne[2] : 1;
  const bool heads_differ =
      mask_heads > 1 || real_parameter(node, 1) > 0 || node.src[1]->ne[2] != node.src[2]->ne[2];
  std::vector<Part> parts;
  std::vector<int64_t> costs;
  for (int64_t batch = 0; batch < node.ne[3]; ++batch) {
    for (int64_t first = 0; first < mask_heads; ++first) {
      auto &runs = shared.query_runs[{mask != nullptr ? mask : &node,
                                      node.src[5],
                                      {node.ne[2], node.src[1]->ne[1], batch, first}}];
      if (runs.empty()) runs = find_query_runs(node, batch, first, context);
      for (const QueryRun &run : runs) {
        const bool is_gathered = !run.is_in_place || !has_kernel(node);
        const int64_t together = heads_differ  ? 1
                                 : is_gathered ? heads / node.src[1]->ne[2]
                                               : heads;
        for (int64_t head = first; head < heads; head += together * mask_heads) {
          parts.push_back({run, batch, head, together});
          costs.push_back(together * run.count * run.keys());
        }
      }
    }
  }
  spread(context, costs, [&](int64_t at, const auto &own) { attend(node, parts[at], own); });
}

// Rows of one element are a transposed V, which ggml converts faster, and to the same bits.
bool takes_set_rows(const ggml_tensor &node) {
  const ggml_tensor &rows = *node.src[0];
  return node.ne[0] > 1 && has_dense_rows(node) && has_dense_rows(rows) &&
         (rows.type == node.type || (can_decode(rows.type) && can_encode(node.type)));
}

// Row i1 of src[0] goes to the cell src[1][i1] of the node, which is a view of the cache.
void set_rows(const ggml_tensor &node, const widen_context &context, Shared &) {
  const ggml_tensor &rows = *node.src[0];
  const ggml_tensor &indices = *node.src[1];
  const int64_t count = ggml_nrows(&rows);
  std::vector<char *> cells(count);
  for (int64_t at = 0; at < count; ++at) {
    const Row row(rows, at);
    const char *index =
        row_at(indices, row.i2 % indices.ne[1], row.i3 % indices.ne[2]) + row.i1 * indices.nb[0];
    const int64_t cell = indices.type == GGML_TYPE_I64 ? *reinterpret_cast<const int64_t *>(index)
                                                       : *reinterpret_cast<const int32_t *>(index);
    if (cell < 0 || cell >= node.ne[1])
      throw std::out_of_range("there is no row " + std::to_string(cell));
    cells[at] = row_at(node, cell, row.i2, row.i3);
  }
  note_writing(node, cells);
  const int64_t blocks = node.ne[0] / ggml_get_type_traits(node.type)->blck_size;
  share_rows(context, count, node.ne[0], [&](int64_t at, int64_t end, const auto &alone) {
    const auto widened = floats(node.ne[0]);
    for (; at < end; ++at) {
      const char *row = Row(rows, at).in(rows);
      if (rows.type == node.type) {
        memcpy(cells[at], row, blocks * node.nb[0]);
        continue;
      }
      decode(rows, row, 1, widened.get(), alone);
      encode(widened.get(), node, cells[at], alone);
    }
  });
}

}  // namespace

const Operation kAttention = {takes_attention, flash_attention};
const Operation kSetRows = {takes_set_rows, set_rows};

}  // namespace widen::ggml
