#include "runtime/reference/rows.h"

#include <array>
#include <cfloat>

#include "runtime/reference/activation.h"
#include "runtime/reference/convert.h"
#include "runtime/reference/fixed_order.h"
#include "runtime/reference/fma.h"
#include "runtime/reference/range.h"

namespace widen::reference {
namespace {

// The last axis of a view.
struct Row {
  Row(const View &view, char *start)
      : type(view.type), first(start), step(storage_bytes(type, view.strides[view.rank - 1])) {}
  Row(int64_t index, const View &view) : Row(view, view.at(view.offset_of(index, view.rank - 1))) {}

  float operator[](int64_t i) const {
    return static_cast<float>(load_double(type, first + i * step));
  }
  void store(int64_t i, float value) const { store_double(type, value, first + i * step); }

  widen_type type;
  char *first;
  int64_t step;
};

float greater_or_nan(float largest, float x) {
  return std::isnan(x) || x > largest ? x : largest;
}

// A norm takes each element as x * scale - pivot - mean.
struct Centring {
  float scale = 1, pivot = 0, mean = 0;

  float operator()(float x) const { return x * scale - pivot - mean; }
};

// Sets the mean, if the norm has one, and returns the mean square.
float centre(const RowCall &call, const Row &x, Centring &centred) {
  const int64_t n = call.length();
  const auto add = [&](float lane, int64_t i) { return lane + centred(x[i]); };
  const auto add_square = [&](float lane, int64_t i) {
    return fma(centred(x[i]), centred(x[i]), lane);
  };
  if (call.spec.norm == WIDEN_NORM_LAYER)
    centred.mean = in_fixed_order<float>(n, add) / static_cast<float>(n);
  return in_fixed_order<float>(n, add_square) / static_cast<float>(n);
}

constexpr int64_t kKeyBlock = 256;

// Of a query and a key, before the mask.
float score_of(const AttentionCall &call, const Row &q, const Row &k) {
  float total = 0;
  for (int64_t first = 0; first < call.depth; first += kKeyBlock) {
    float block = 0;
    for (int64_t d = first; d < std::min(first + kKeyBlock, call.depth); ++d)
      block = fma(q[d], k[d], block);
    total += block;
  }
  const float score = total * call.scale;
  return call.softcap != 0 ? call.softcap * tanh(score * (1 / call.softcap)) : score;
}

// The places of a row at which `value` is not -infinity, numbered from 0. The sums ask for nearby
// numbers in turn, so it walks from the last one, and needs no scratch.
template <typename Value>
class Visible {
 public:
  Visible(int64_t length, const Value &value) : value_(value) {
    for (int64_t place = 0; place < length; ++place) count_ += is_hidden(place) ? 0 : 1;
    is_whole_ = count_ == length;
  }

  int64_t count() const { return count_; }

  int64_t operator[](int64_t number) {
    if (is_whole_) return number;
    const int step = number > number_ ? 1 : -1;
    while (number_ != number) {
      place_ += step;
      if (!is_hidden(place_)) number_ += step;
    }
    return place_;
  }

 private:
  bool is_hidden(int64_t place) const { return value_(place) == -INFINITY; }

  Value value_;
  bool is_whole_;
  int64_t count_ = 0, number_ = -1, place_ = -1;
};

}  // namespace

void softmax_row(const RowCall &call, int64_t index) {
  const Row x(index, call.in);
  const Row out(index, call.out);
  float largest = -INFINITY;
  for (int64_t i = 0; i < call.length(); ++i) largest = greater_or_nan(largest, x[i]);
  Visible places(call.length(), [&](int64_t i) { return x[i]; });
  const auto take = [&](float lane, int64_t i) { return lane + exp(x[places[i]] - largest); };
  const float inverse = 1 / in_fixed_order<float>(places.count(), take);
  for (int64_t i = 0; i < call.length(); ++i) out.store(i, exp(x[i] - largest) * inverse);
}

void norm_row(const RowCall &call, int64_t index) {
  const Row x(index, call.in);
  const Row out(index, call.out);
  Centring centred;
  const float variance = centre(call, x, centred);
  float square = variance + call.eps;
  const float eighth = centred.mean / 8;
  if (!(square >= 0x1p-100F) || std::isinf(square) ||
      (centred.mean != 0 && variance <= eighth * eighth)) {
    float largest = std::sqrt(call.eps);
    for (int64_t i = 0; i < call.length(); ++i) largest = std::fmax(largest, std::fabs(x[i]));
    const float scale = std::ldexp(1.0F, -std::clamp(std::ilogb(largest), -126, 126));
    centred = {scale, call.spec.norm == WIDEN_NORM_LAYER ? x[0] * scale : 0};
    const float eps = call.eps > 0 ? std::max(call.eps * scale * scale, FLT_MIN) : 0;
    square = centre(call, x, centred) + eps;
  }
  const float factor = 1 / std::sqrt(square);
  for (int64_t i = 0; i < call.length(); ++i) {
    float value = centred(x[i]) * factor;
    if (call.weight.present()) value *= Row(0, call.weight)[i];
    if (call.bias.present()) value += Row(0, call.bias)[i];
    out.store(i, value);
  }
}

void attend(const AttentionCall &call, int64_t batch, int64_t head, int64_t query) {
  const Row q(call.q, element_of(call.q, batch, head, query));
  const Row out(call.out, element_of(call.out, batch, head, query));
  const auto of_key = [&](const View &view, int64_t key) {
    return Row(view, element_of(view, batch, head / (call.heads / call.kv_heads), key));
  };
  const auto added = [&](int64_t key) { return call.added_to(batch, head, query, key); };
  const auto score = [&](int64_t key) {
    return score_of(call, q, of_key(call.k, key)) + added(key);
  };
  Visible keys(call.keys_seen(batch, query), added);
  const int64_t count = keys.count();
  const float sink = call.sink_of(batch, head);
  float largest = sink;
  for (int64_t i = 0; i < count; ++i) largest = greater_or_nan(largest, score(keys[i]));
  const auto weight_of = [&](int64_t i) { return exp(score(keys[i]) - largest); };
  const auto take = [&](float lane, int64_t i) { return lane + weight_of(i); };
  const float inverse =
      count > 0 ? 1 / (in_fixed_order<float>(count, take) + exp(sink - largest)) : 0;

  // Columns are taken in strips, only so that no scratch is needed.
  constexpr int64_t kStrip = 256;
  for (int64_t left = 0; left < call.width; left += kStrip) {
    const int64_t columns = std::min(kStrip, call.width - left);
    const auto totals_at = [&](float v_scale) {
      std::array<float, kStrip> totals{};
      for (int64_t first = 0; first < count; first += kKeyBlock) {
        float blocks[kStrip] = {};
        for (int64_t i = first; i < std::min(first + kKeyBlock, count); ++i) {
          const float weight = weight_of(i);
          const Row v = of_key(call.v, keys[i]);
          for (int64_t e = 0; e < columns; ++e)
            blocks[e] = fma(weight, v[left + e] * v_scale, blocks[e]);
        }
        for (int64_t e = 0; e < columns; ++e) totals[e] += blocks[e];
      }
      return totals;
    };
    const auto totals = totals_at(1);
    const auto fits = [](float total) { return std::isfinite(total); };
    const auto scaled =
        std::all_of(totals.begin(), totals.end(), fits) ? totals : totals_at(kHeadroom);
    for (int64_t e = 0; e < columns; ++e) {
      out.store(left + e, fits(totals[e]) ? totals[e] * inverse : scaled_back(scaled[e] * inverse));
    }
  }
}

}  // namespace widen::reference
