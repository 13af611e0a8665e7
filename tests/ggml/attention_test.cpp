#include <ggml-backend-impl.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "tests/ggml/graphs.h"

namespace widen::test {
namespace {

constexpr int64_t kDepth = 32, kHeads = 6, kKvHeads = 2, kCells = 400, kKeys = 300, kQueries = 9;

// A sequence of kKeys tokens, in a cache that is laid out as llama.cpp's.
class Attention : public Graphs {
 protected:
  struct Cache {
    ggml_tensor *k, *v;
    std::vector<int64_t> cells;  // of each token
  };

  static std::vector<int64_t> cells(bool is_shuffled) {
    std::vector<int64_t> all(kCells);
    std::iota(all.begin(), all.end(), 0);
    if (is_shuffled) std::shuffle(all.begin(), all.end(), std::mt19937(1));
    all.resize(kKeys);
    return all;
  }

  // The other cells hold another sequence's keys.
  Cache unwritten(std::vector<int64_t> own, ggml_type type = GGML_TYPE_F16) {
    const Shape shape = {kDepth * kKvHeads, kCells};
    return {random(shape, type), random(shape, type), std::move(own)};
  }

  Cache written(std::vector<int64_t> own, ggml_type type = GGML_TYPE_F16) {
    Cache cache = unwritten(std::move(own), type);
    ggml_tensor *indices = holding(GGML_TYPE_I64, {kKeys}, cache.cells);
    EXPECT_EQ(compute(ggml_set_rows(c, cache.k, keys_, indices), widen_backend().get()), 0);
    EXPECT_EQ(compute(ggml_set_rows(c, cache.v, values_, indices), widen_backend().get()), 0);
    return cache;
  }

  // As llama.cpp saves and restores a sequence: a tensor at a time, by the cells' addresses.
  Cache restored(const Cache &cache, int64_t first_cell) {
    std::vector<int64_t> sorted = cache.cells;
    std::sort(sorted.begin(), sorted.end());
    Cache copy = unwritten({});
    for (const int64_t cell : cache.cells) {
      const auto rank = std::find(sorted.begin(), sorted.end(), cell) - sorted.begin();
      copy.cells.push_back(first_cell + rank);
    }
    const size_t bytes = cache.k->nb[1];
    std::vector<char> state(2 * kKeys * bytes);
    char *next = state.data();
    for (ggml_tensor *each : {cache.k, cache.v}) {
      for (const int64_t cell : sorted)
        ggml_backend_tensor_get(each, std::exchange(next, next + bytes), cell * bytes, bytes);
    }
    ggml_backend_buffer_clear(cache.k->buffer, 0);
    ggml_backend_tensor_set(copy.k, state.data(), first_cell * bytes, kKeys * bytes);
    ggml_backend_tensor_set(copy.v, &state[kKeys * bytes], first_cell * bytes, kKeys * bytes);
    return copy;
  }

  // Of the last `count` tokens.
  ggml_tensor *attend(const Cache &cache, int64_t count = kQueries, int64_t window = kKeys,
                      float max_bias = 0, float softcap = 0) {
    Floats mask(count * kCells, -INFINITY);
    for (int64_t query = 0; query < count; ++query) {
      const int64_t own = kKeys - count + query;
      for (int64_t key = std::max<int64_t>(own - window + 1, 0); key <= own; ++key)
        mask[query * kCells + cache.cells[key]] = max_bias > 0 ? static_cast<float>(key - own) : 0;
    }
    const auto by_head = [&](ggml_tensor *all) {
      return ggml_permute(c, ggml_reshape_3d(c, all, kDepth, kKvHeads, kCells), 0, 2, 1, 3);
    };
    ggml_tensor *last = ggml_view_3d(c, queries_, kDepth, count, kHeads, queries_->nb[2],
                                     queries_->nb[1], (kQueries - count) * queries_->nb[2]);
    return ggml_flash_attn_ext(c, last, by_head(cache.k), by_head(cache.v),
                               from_floats(GGML_TYPE_F16, {kCells, count}, mask), 0.9F, max_bias,
                               softcap);
  }

  void SetUp() override {
    Graphs::SetUp();
    keys_ = random({kDepth * kKvHeads, kKeys});
    values_ = random({kDepth * kKvHeads, kKeys});
    queries_ = random({kDepth, kHeads, kQueries});
  }

  ggml_tensor *keys_ = nullptr, *values_ = nullptr, *queries_ = nullptr;
};

TEST_F(Attention, EveryOptionAgreesWithGgml) {
  for (const ggml_type type : {GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q5_1}) {
    SCOPED_TRACE(ggml_type_name(type));
    const Cache cache = written(cells(true), type);
    ggml_tensor *with_sinks = attend(cache, kQueries, 2);
    ggml_flash_attn_ext_add_sinks(with_sinks, random({kHeads}));
    for (ggml_tensor *each : {attend(cache), attend(cache, kQueries, 5), with_sinks,
                              attend(cache, kQueries, kKeys, 8), attend(cache, 1, kKeys, 0, 2)}) {
      expect_near_ggml(each, 2e-4);  // ggml rounds Q to the cache's type
    }
  }
}

TEST_F(Attention, TheBitsDependNeitherOnTheCellsNorOnTheBatch) {
  for (const ggml_type type : {GGML_TYPE_F16, GGML_TYPE_Q4_0}) {
    for (const int64_t window : {kKeys, int64_t{270}}) {
      const Floats right = by_widen(attend(written(cells(false), type), kQueries, window));
      const Cache shuffled = written(cells(true), type);
      EXPECT_EQ(by_widen(attend(shuffled, kQueries, window), 3), right);
      EXPECT_EQ(by_widen(attend(shuffled, 1, window), 2),
                Floats(right.end() - kHeads * kDepth, right.end()));
    }
  }
}

TEST_F(Attention, ARestoredSequenceKeepsItsOrder) {
  for (const bool is_shuffled : {false, true}) {
    const Cache cache = written(cells(is_shuffled));
    const Floats right = by_widen(attend(cache));
    const Cache copy = restored(cache, 50);
    EXPECT_EQ(by_widen(attend(copy)), right);
    EXPECT_EQ(by_widen(attend(restored(copy, 7))), right);
  }
}

TEST_F(Attention, ACacheThatIsCastKeepsItsOrder) {
  const auto through_casts = [&](const Cache &cache) {
    ggml_tensor *node = attend(cache);
    for (const int source : {1, 2})
      node->src[source] = ggml_cast(c, node->src[source], GGML_TYPE_F16);
    return by_widen(node);
  };
  EXPECT_EQ(through_casts(written(cells(true), GGML_TYPE_F32)),
            through_casts(written(cells(false), GGML_TYPE_F32)));
}

// On an RPC server, the halves of a cache come as tensors of their own.
TEST_F(Attention, ACopyWithinACacheKeepsItsOrder) {
  std::vector<int64_t> shuffled = cells(true);
  const Floats right = by_widen(attend(written(shuffled)));
  Cache copy = {nullptr, nullptr, shuffled};
  for (auto [second, rows] : {std::pair{&copy.k, keys_}, {&copy.v, values_}}) {
    ggml_tensor *both = random({kDepth * kKvHeads, 2 * kCells}, GGML_TYPE_F16);
    ggml_tensor *indices = holding(GGML_TYPE_I64, {kKeys}, shuffled);
    ASSERT_EQ(compute(ggml_set_rows(c, both, rows, indices), widen_backend().get()), 0);
    ggml_tensor *halves[2];
    for (const int half : {0, 1}) {
      halves[half] = ggml_new_tensor_2d(c, GGML_TYPE_F16, both->ne[0], kCells);
      char *start = static_cast<char *>(both->data) + half * ggml_nbytes(halves[half]);
      ggml_backend_tensor_alloc(both->buffer, halves[half], start);
    }
    ASSERT_TRUE(ggml_backend_buffer_copy_tensor(halves[0], halves[1]));
    *second = halves[1];
  }
  EXPECT_EQ(by_widen(attend(copy)), right);
}

TEST_F(Attention, AListOfCellsIsHonoured) {
  ggml_tensor *dense = attend(written(cells(true)), 1);
  std::vector<int64_t> sorted = cells(true);
  std::sort(sorted.begin(), sorted.end());
  std::vector<int32_t> listed(sorted.begin(), sorted.end());
  listed.resize(kKeys + 20, -1);
  Floats mask(kKeys);
  mask.resize(listed.size(), -INFINITY);
  ggml_tensor *by_list =
      ggml_flash_attn_ext_rows(c, dense->src[0], dense->src[1], dense->src[2],
                               from_floats(GGML_TYPE_F16, {kKeys + 20}, mask),
                               holding(GGML_TYPE_I32, {kKeys + 20}, listed), 0.9F, 0, 0);
  EXPECT_EQ(by_widen(by_list), by_widen(dense));
}

}  // namespace
}  // namespace widen::test
