#include "apps/ggml/keys.h"

#include <algorithm>
#include <cmath>

#include "apps/ggml/cells.h"

namespace widen::ggml {
namespace {

// A column of the mask stands for a cell: its own, or the one that src[5] lists for it.
class KeyFinder {
 public:
  KeyFinder(const ggml_tensor &node, int64_t batch, int64_t mask_head, const widen_context &context)
      : mask_(node.src[3]), batch_(batch), mask_head_(mask_head), context_(context) {
    // llama.cpp casts a cache of f32 first.
    const ggml_tensor *given = node.src[1];
    const bool is_cast =
        given->op == GGML_OP_CPY && std::equal(given->ne, given->ne + 4, given->src[0]->ne);
    const ggml_tensor &k = is_cast ? *given->src[0] : *given;
    const ggml_tensor *listed = node.src[5];
    const int64_t columns = listed != nullptr ? listed->ne[0] : k.ne[1];
    row_.resize(mask_ != nullptr ? mask_->ne[0] : columns);
    std::vector<char *> addresses;
    for (int32_t column = 0; column < columns; ++column) {
      const int32_t cell =
          listed != nullptr ? reinterpret_cast<int32_t *>(row_at(*listed, batch))[column] : column;
      if (cell < 0) continue;
      if (cell >= k.ne[1]) throw std::out_of_range("there is no cell " + std::to_string(cell));
      keys_.push_back({column, cell, 0});
      addresses.push_back(row_at(k, cell, 0, batch / (node.ne[3] / k.ne[3])));
    }
    const std::vector<uint64_t> times = times_of(k, addresses);
    for (size_t at = 0; at < keys_.size(); ++at) keys_[at].time = times[at];
    const auto is_earlier = [](const Key &a, const Key &b) { return a.time < b.time; };
    std::stable_sort(keys_.begin(), keys_.end(), is_earlier);
  }

  // A run goes on while each query sees the newest key of the one before.
  QueryRun run_from(int64_t first, int64_t end) {
    QueryRun run;
    run.first = first;
    std::vector<char> is_seen(keys_.size());
    for (const Key *newest = nullptr; first + run.count < end; ++run.count) {
      const float *mask = mask_of(first + run.count);
      if (newest != nullptr && mask[newest->column] == -INFINITY) break;
      for (size_t at = 0; at < keys_.size(); ++at) {
        if (mask[keys_[at].column] == -INFINITY) continue;
        is_seen[at] = 1;
        newest = &keys_[at];
      }
    }
    std::vector<int32_t> columns;
    for (size_t at = 0; at < keys_.size(); ++at) {
      if (is_seen[at] == 0) continue;
      run.is_in_place &= run.cells.empty() || keys_[at].cell == run.cells.back() + 1;
      run.cells.push_back(keys_[at].cell);
      columns.push_back(keys_[at].column);
    }
    run.is_causal = hides_only(run, columns, true);
    if (run.is_causal || hides_only(run, columns, false)) return run;
    run.mask.reserve(run.count * run.keys());
    for (int64_t query = first; query < first + run.count; ++query) {
      const float *mask = mask_of(query);
      for (const int32_t column : columns) run.mask.push_back(mask[column]);
    }
    return run;
  }

 private:
  struct Key {
    int32_t column, cell;
    uint64_t time;
  };

  const float *mask_of(int64_t query) {
    if (mask_ != nullptr)
      decode(*mask_, row_at(*mask_, query, mask_head_, batch_ % mask_->ne[3]), 1, row_.data(),
             context_);
    return row_.data();
  }

  // Whether the mask hides the keys past the causal edge, or else none, and adds nothing.
  bool hides_only(const QueryRun &run, const std::vector<int32_t> &columns, bool is_causal) {
    for (int64_t query = 0; query < run.count; ++query) {
      const float *mask = mask_of(run.first + query);
      const int64_t last = is_causal ? run.keys() - run.count + query : run.keys();
      for (int64_t key = 0; key < run.keys(); ++key) {
        if (mask[columns[key]] != (key <= last ? 0 : -INFINITY)) return false;
      }
    }
    return true;
  }

  const ggml_tensor *mask_;
  const int64_t batch_, mask_head_;
  const widen_context &context_;
  std::vector<Key> keys_;
  std::vector<float> row_;
};

}  // namespace

std::vector<QueryRun> find_query_runs(const ggml_tensor &node, int64_t batch, int64_t mask_head,
                                      const widen_context &context) {
  KeyFinder finder(node, batch, mask_head, context);
  const int64_t queries = node.src[0]->ne[1];
  std::vector<QueryRun> runs;
  for (int64_t first = 0; first < queries; first += runs.back().count)
    runs.push_back(finder.run_from(first, queries));
  return runs;
}

}  // namespace widen::ggml
