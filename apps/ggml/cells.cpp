#include "apps/ggml/cells.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <string>

namespace widen::ggml {
namespace {

// One layer's keys or values, with a row for each cell.
struct Cache {
  size_t index_of(const void *cell) const {
    return (static_cast<const char *>(cell) - start) / cell_bytes;
  }

  const char *start = nullptr;
  size_t cell_bytes = 0;
  std::vector<uint64_t> times;
  bool is_consulted = false;  // layers that share a mask take the order of the first
};

// A saved state has a sequence's cells in the order of their addresses, which loses their times.
// So this process remembers those, by what the cells held.
struct SavedTimes {
  size_t contents;
  std::vector<uint64_t> times;
};
constexpr size_t kMostSavedTimes = 1 << 22;

// Nothing here is destroyed at exit, since a program's own destructors may free buffers later.
std::mutex cells_lock;
uint64_t now = 0;
auto &saved = *new std::deque<SavedTimes>;
size_t saved_count = 0;

class Watcher {
 public:
  // By its address, since an RPC server may be given a part of a cache as a tensor of its own.
  Cache &cache_of(const ggml_tensor &tensor) {
    const ggml_tensor &whole = viewed_by(tensor);
    const char *start = row_at(whole, 0);
    const size_t cells = ggml_nbytes(&whole) / whole.nb[1];
    if (auto after = caches_.upper_bound(start); after != caches_.begin()) {
      Cache &cache = std::prev(after)->second;
      if (cache.cell_bytes == whole.nb[1] && cache.index_of(start) + cells <= cache.times.size())
        return cache;
    }
    end_copy();
    caches_.erase(caches_.lower_bound(start), caches_.lower_bound(start + ggml_nbytes(&whole)));
    return caches_[start] = {start, whole.nb[1], std::vector<uint64_t>(cells)};
  }

  // A state is copied a tensor at a time, in runs of cells.
  void note_copy(const ggml_tensor &tensor, size_t offset, size_t size, const void *source) {
    Cache &cache = cache_of(tensor);
    const bool is_restoring = source != nullptr;
    const size_t first = cache.index_of(row_at(tensor, 0) + offset);
    const size_t count = size / cache.cell_bytes;
    const bool goes_on = &cache == copied_ && is_restoring == is_restoring_ &&
                         cells_.size() + count <= cache.times.size();
    if (!goes_on) end_copy();
    if (source >= cache.start && cache.index_of(source) < cache.times.size()) {
      // One stream of the cache becomes a copy of another.
      std::copy_n(&cache.times[cache.index_of(source)], count, &cache.times[first]);
      return;
    }
    copied_ = &cache;
    is_restoring_ = is_restoring;
    for (size_t cell = first; cell < first + count; ++cell) {
      cells_.push_back(cell);
      if (is_restoring) cache.times[cell] = ++now;
    }
  }

  // Call it before the cells change.
  void end_copy() {
    if (copied_ != nullptr) is_restoring_ ? recall_times() : save_times();
    copied_ = nullptr;
    cells_.clear();
  }

 private:
  // The start of a key tells it from the others.
  size_t contents() const {
    std::string starts;
    for (const size_t cell : cells_) {
      starts.append(copied_->start + cell * copied_->cell_bytes,
                    std::min<size_t>(copied_->cell_bytes, 64));
    }
    return std::hash<std::string>()(starts);
  }

  void save_times() {
    std::vector<uint64_t> times(cells_.size());
    for (size_t at = 0; at < times.size(); ++at) times[at] = copied_->times[cells_[at]];
    if (!copied_->is_consulted || std::is_sorted(times.begin(), times.end())) return;
    saved_count += times.size();
    saved.push_front({contents(), std::move(times)});
    for (; saved_count > kMostSavedTimes; saved.pop_back())
      saved_count -= saved.back().times.size();
  }

  void recall_times() {
    if (saved.empty()) return;
    const auto same = std::find_if(saved.begin(), saved.end(), [&, own = contents()](auto &each) {
      return each.contents == own && each.times.size() == cells_.size();
    });
    for (size_t at = 0; same != saved.end() && at < cells_.size(); ++at)
      copied_->times[cells_[at]] = same->times[at];
  }

  std::map<const char *, Cache> caches_;
  Cache *copied_ = nullptr;
  bool is_restoring_ = false;
  std::vector<size_t> cells_;  // of copied_
};

auto &watchers = *new std::map<const ggml_backend_buffer *, Watcher>;
ggml_backend_buffer_type_i plain_type;
ggml_backend_buffer_i plain_buffer;

// Calls `use` with the tensor's watcher, if it could be a cache. One with rows of one element is a
// transposed V, which only separate products read.
template <typename Use>
void with_watcher(const ggml_tensor &tensor, const Use &use) {
  const ggml_tensor &whole = viewed_by(tensor);
  if (whole.buffer == nullptr || whole.buffer->usage != GGML_BACKEND_BUFFER_USAGE_ANY ||
      tensor.ne[0] == 1 || ggml_is_empty(&whole) || !ggml_is_contiguous(&whole)) {
    return;
  }
  const std::lock_guard guard(cells_lock);
  const auto found = watchers.find(whole.buffer);
  if (found != watchers.end()) use(found->second);
}

ggml_backend_buffer_t allocate_watched(ggml_backend_buffer_type_t type, size_t size) {
  ggml_backend_buffer_t made = plain_type.alloc_buffer(type, size);
  if (made == nullptr) return nullptr;
  const std::lock_guard guard(cells_lock);
  if (plain_buffer.get_base == nullptr) plain_buffer = made->iface;
  watchers[made];
  made->iface.free_buffer = [](ggml_backend_buffer_t buffer) {
    const std::lock_guard freeing(cells_lock);
    watchers.at(buffer).end_copy();
    watchers.erase(buffer);
    plain_buffer.free_buffer(buffer);
  };
  made->iface.clear = [](ggml_backend_buffer_t buffer, uint8_t value) {
    std::unique_lock clearing(cells_lock);
    watchers.at(buffer).end_copy();
    clearing.unlock();
    plain_buffer.clear(buffer, value);
  };
  made->iface.set_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor *tensor, const void *data,
                              size_t offset, size_t bytes) {
    with_watcher(*tensor, [&](Watcher &its) { its.note_copy(*tensor, offset, bytes, data); });
    plain_buffer.set_tensor(buffer, tensor, data, offset, bytes);
  };
  made->iface.get_tensor = [](ggml_backend_buffer_t buffer, const ggml_tensor *tensor, void *data,
                              size_t offset, size_t bytes) {
    with_watcher(*tensor, [&](Watcher &its) { its.note_copy(*tensor, offset, bytes, nullptr); });
    plain_buffer.get_tensor(buffer, tensor, data, offset, bytes);
  };
  made->iface.cpy_tensor = [](ggml_backend_buffer_t buffer, const ggml_tensor *from,
                              ggml_tensor *to) {
    if (!ggml_backend_buffer_is_host(from->buffer)) return false;
    buffer->iface.set_tensor(buffer, to, from->data, 0, ggml_nbytes(from));
    return true;
  };
  return made;
}

}  // namespace

void watch_buffers_of(ggml_backend_buffer_type &type) {
  plain_type = type.iface;
  type.iface.alloc_buffer = allocate_watched;
}

void note_writing(const ggml_tensor &tensor, const std::vector<char *> &cells) {
  with_watcher(tensor, [&](Watcher &watcher) {
    watcher.end_copy();
    Cache &cache = watcher.cache_of(tensor);
    for (const char *cell : cells) cache.times[cache.index_of(cell)] = ++now;
  });
}

std::vector<uint64_t> times_of(const ggml_tensor &tensor, const std::vector<char *> &cells) {
  std::vector<uint64_t> times(cells.size());
  with_watcher(tensor, [&](Watcher &watcher) {
    watcher.end_copy();
    Cache &cache = watcher.cache_of(tensor);
    cache.is_consulted = true;
    for (size_t at = 0; at < cells.size(); ++at) times[at] = cache.times[cache.index_of(cells[at])];
  });
  return times;
}

}  // namespace widen::ggml
