// Which keys a query sees, and which any query of a band does.
#pragma once

#include "runtime/core/attention_call.h"
#include "runtime/core/execution.h"

namespace widen {

// Ascending numbers: a run from `first`, unless they are listed.
struct Indices {
  int32_t first = 0, count = 0;
  const int32_t *list = nullptr;

  int32_t operator[](int64_t at) const {
    return list != nullptr ? list[at] : first + static_cast<int32_t>(at);
  }
  // One past the last.
  int32_t end() const { return count > 0 ? (*this)[count - 1] + 1 : first; }
  bool is_run() const { return end() - first == count; }
  // Up to `most` of them. It may be empty.
  Indices part(int64_t from, int64_t most) const;
  bool operator==(const Indices &other) const {
    return first == other.first && count == other.count && list == other.list;
  }
};

// The keys that one query sees are `count` of those from `first` to before `end`.
struct Span {
  int32_t first = 0, end = 0, count = 0;
  bool adds = false;  // the mask adds more than 0 to some of their scores

  bool has_holes() const { return count < end - first; }
};

// The spans of a call. A mask is read once, however many heads share it.
class Spans {
 public:
  explicit Spans(const AttentionCall &call);

  int64_t bytes() const;
  widen_status find(char *memory, const Execution &execution, widen_error *error);
  Span of(int64_t batch, int64_t head, int64_t query) const;

 private:
  const AttentionCall &call_;
  int64_t heads_ = 0;  // that have their own mask
  Span *table_ = nullptr;
};

// One query of a band.
struct BandRow {
  Span span;
  const char *mask;  // its first element, if there is one
  Indices places;    // of its keys, among the band's
};

// Returns the keys that any of the rows sees, and sets their places. If there are holes, `room`
// takes up to count + 1 lists of `longest` numbers.
Indices join_keys(const View &mask, BandRow *rows, int64_t count, int32_t *room, int64_t longest);

}  // namespace widen
