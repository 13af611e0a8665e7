#include "apps/widen/model_calls.h"

#include <algorithm>
#include <iostream>
#include <set>

#include "apps/files/gguf.h"
#include "apps/harness/copies.h"
#include "apps/tune/report.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/view.h"

namespace widen::cli {
namespace {

// Its entries serve from half as many up to llama.cpp's 512.
constexpr int64_t kPromptRows = 256;
constexpr int64_t kShortContext = 128, kLongContext = 2048;
// A tensor to time may have no more.
constexpr double kMostWeights = 0x1p30;

class Model {
 public:
  Model(const std::string &path, const tune::Job &flags)
      : header_(files::read_gguf(std::make_shared<files::File>(path))), flags_(flags) {
    for (const files::StoredTensor &tensor : header_.tensors) bytes_ += tensor.payload.size();
    flags_.from_memory = bytes_ > harness::cache_bytes() / 2;
    const files::GgufKey *name = header_.find_key("general.architecture");
    if (name != nullptr && name->type == files::GgufValue::kString) prefix_ = name->bytes.substr(8);
  }

  std::vector<ModelCall> calls() {
    for (const files::StoredTensor &tensor : header_.tensors) add_products(tensor);
    // A small product would take its share of the budget for nothing.
    const auto is_slight = [&](const ModelCall &call) {
      const int64_t *shape = call.job.shape.extents;
      return call.count * static_cast<double>(shape[0] * shape[1] * shape[2]) <
             work_[call.is_for_prompts ? 1 : 0] / 200;
    };
    calls_.erase(std::remove_if(calls_.begin(), calls_.end(), is_slight), calls_.end());
    // No layer is without a tensor.
    const int64_t layers = std::min<int64_t>(number("block_count"), header_.tensors.size());
    for (int64_t layer = 0; layer < layers; ++layer) add_attention(layer);
    for (const std::string &what : skipped_)
      std::cerr << "widen: warning: not tuning " << what << '\n';
    std::stable_partition(calls_.begin(), calls_.end(),
                          [](const ModelCall &call) { return !call.is_for_prompts; });
    return calls_;
  }

 private:
  // One of the architecture's counts, which may be listed for each layer. 0 if there is none.
  int64_t number(const std::string &name, int64_t layer = 0) const {
    using files::GgufValue;
    const files::GgufKey *key = header_.find_key(prefix_ + "." + name);
    if (key == nullptr) return 0;
    const bool is_list = key->type == GgufValue::kArray;
    const auto type =
        is_list ? static_cast<GgufValue>(files::read_unsigned(key->bytes.substr(0, 4))) : key->type;
    const size_t at = is_list ? 12 + 4 * layer : 0;
    if (type != GgufValue::kU32 && type != GgufValue::kI32 && key->type != GgufValue::kU64)
      return 0;
    const uint64_t value =
        at < key->bytes.size() ? files::read_unsigned(key->bytes.substr(at, is_list ? 4 : 8)) : 0;
    return value <= kMaxExtent ? static_cast<int64_t>(value) : 0;
  }

  void add(const std::string &spec, const CallShape &shape, bool is_for_prompts, double count) {
    const tune::Job job = tune::make_job(
        {parse_spec(spec), shape, flags_.target, flags_.threads, flags_.from_memory});
    for (ModelCall &call : calls_) {
      if (call.job == job) return void(call.count += count);
    }
    calls_.push_back({job, is_for_prompts, count});
  }

  void add_products(const files::StoredTensor &tensor) {
    const files::Shape &shape = tensor.shape;
    const auto is_named = [&](const char *part) {
      return tensor.name.find(part) != std::string::npos;
    };
    const auto is_output = [](const files::StoredTensor &each) {
      return each.name == "output.weight";
    };
    // Without an output layer, the embedding serves as one. Only a prompt's last token reaches it.
    const bool is_last = is_output(tensor) ||
                         (tensor.name == "token_embd.weight" &&
                          std::none_of(header_.tensors.begin(), header_.tensors.end(), is_output));
    if (shape.size() < 2 || shape.size() > 3 || tensor.payload.empty() || !is_named(".weight"))
      return;
    if (!is_last && (!is_named("blk.") || is_named("conv") || is_named("norm"))) return;
    const int64_t n = shape.end()[-2];
    const int64_t k = shape.back();
    const double weights = static_cast<double>(n) * static_cast<double>(k);
    if (!is_block(tensor.type) && (!is_float(tensor.type) || tensor.type == WIDEN_F64))
      return void(
          skipped_.insert("weights of type " + tensor.type_name + ", which have no kernel"));
    if (weights > kMostWeights)
      return void(skipped_.insert(files::printable(tensor.name) + ", which is too large to time"));

    const int64_t matrices = shape.size() == 3 ? shape[0] : 1;
    const int64_t used = is_named("_exps")
                             ? std::clamp<int64_t>(number("expert_used_count"), 1, matrices)
                             : matrices;
    const std::string spec = std::string("gemm a=f32 b-layout=packed b=") + info(tensor.type).name +
                             (is_block(tensor.type) ? " quantize-a" : "");
    add(spec, {1, n, k, 1}, false, static_cast<double>(used));
    work_[0] += static_cast<double>(used) * weights;
    if (is_last) return;
    const int64_t rows = std::max<int64_t>(kPromptRows * used / matrices, 2);
    add(spec, {rows, n, k, 1}, true, static_cast<double>(matrices));
    work_[1] += static_cast<double>(rows * matrices) * weights;
  }

  void add_attention(int64_t layer) {
    const int64_t heads = number("attention.head_count", layer);
    const bool has_groups = header_.find_key(prefix_ + ".attention.head_count_kv") != nullptr;
    const int64_t kv_heads = has_groups ? number("attention.head_count_kv", layer) : heads;
    if (heads == 0 || kv_heads == 0 || heads % kv_heads != 0) return;
    int64_t depth = number("attention.key_length");
    if (depth == 0) depth = number("embedding_length") / heads;
    if (depth == 0) return;
    const std::string spec = "attention q=f32 k=f16";  // llama.cpp's usual cache
    add(spec, {1, kShortContext, heads, kv_heads, depth}, false, 1);
    // Only the threads differ, so the size from which they pay needs a second point.
    if (flags_.threads > 1) add(spec, {1, kLongContext, heads, kv_heads, depth}, false, 0);
    add(spec, {kPromptRows, 2 * kPromptRows, heads, kv_heads, depth}, true, 1);
  }

  const files::GgufHeader header_;
  tune::Job flags_;
  std::string prefix_;  // of the architecture's keys
  size_t bytes_ = 0;
  double work_[2] = {};  // multiply-adds of the products, in generating and in a prompt
  std::vector<ModelCall> calls_;
  std::set<std::string> skipped_;
};

}  // namespace

std::vector<ModelCall> calls_of_model(const std::string &path, const tune::Job &flags) {
  if (is_gpu(flags.target))
    throw std::invalid_argument("a model is tuned for llama.cpp's back end, which runs on CPUs");
  std::vector<ModelCall> calls = Model(path, flags).calls();
  if (calls.empty()) throw std::invalid_argument(path + " has no layers that Widen multiplies");
  return calls;
}

std::string table_of_gains(const std::vector<ModelCall> &calls,
                           const std::vector<tune::Entry> &entries) {
  const auto line = [](const std::string &what, const std::string &count, const std::string &time,
                       const std::string &gain, const std::string &schedule) {
    return std::string(Text()
                           .add("%-58s %5s %10s %6s  ", what.c_str(), count.c_str(), time.c_str(),
                                gain.c_str())
                           .c_str()) +
           schedule + "\n";
  };
  const auto ratio = [](double value) { return std::string(Text().add("%.3f", value).c_str()); };
  std::string table;
  for (const bool for_prompts : {false, true}) {
    table += line(for_prompts ? "prompts" : "generating", "calls", "each", "gain", "schedule");
    double before = 0;
    double after = 0;
    for (const ModelCall &call : calls) {
      const auto is_its = [&](const tune::Entry &entry) { return entry.job == call.job; };
      const auto entry = std::find_if(entries.begin(), entries.end(), is_its);
      if (call.is_for_prompts != for_prompts || entry == entries.end()) continue;
      const Spec &spec = call.job.spec;
      const std::string what = std::string("  ") +
                               (spec.kind == kGemm ? info(spec.b).name : "attention") + " " +
                               call.job.shape_text();
      const std::string count = std::to_string(static_cast<int64_t>(call.count));
      const auto &measured = entry->measurement;
      if (!measured) {
        table += line(what, count, "", "", "out of time; the same command resumes");
        continue;
      }
      table += line(what, count, tune::time_text(measured->seconds), ratio(measured->speedup),
                    entry->winner.text());
      before += call.count * measured->seconds * measured->speedup;
      after += call.count * measured->seconds;
    }
    if (after > 0)
      table += line("  all these", "", tune::time_text(after), ratio(before / after), "");
  }
  return table;
}

}  // namespace widen::cli
