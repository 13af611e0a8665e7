#include <algorithm>
#include <chrono>
#include <iostream>

#include "apps/files/tensor_output.h"
#include "model.h"
#include "options.h"
#include "tokenizer.h"

namespace llm {
namespace {

using Clock = std::chrono::steady_clock;
using Tokens = std::vector<int32_t>;

void report(const char *what, int64_t tokens, Clock::time_point start) {
  const std::chrono::duration<double> seconds = Clock::now() - start;
  if (tokens > 0)
    fprintf(stderr, "%s: %lld tokens, %.1f tokens a second\n", what, static_cast<long long>(tokens),
            static_cast<double>(tokens) / seconds.count());
}

// Returns the logits that follow the last token.
std::vector<float> read_prompt(Model &model, const Tokens &prompt, const Options &options) {
  const auto length = static_cast<int64_t>(prompt.size());
  const int64_t words = model.vocabulary();
  const auto logits =
      widen::files::Array::allocate(WIDEN_F32, {options.logits ? length : 1, words});
  auto *rows = reinterpret_cast<float *>(logits.at(0));
  const Clock::time_point start = Clock::now();
  for (int64_t first = 0; first < length; first += options.chunk) {
    const int64_t count = std::min(options.chunk, length - first);
    const int64_t wanted = options.logits ? count : first + count == length ? 1 : 0;
    model.advance(&prompt[first], count, wanted, options.logits ? rows + first * words : rows);
  }
  model.check_cache();
  report("prompt", length, start);
  if (options.logits) widen::files::write_tensor(*options.logits, logits);
  return {rows + logits.elements() - words, rows + logits.elements()};
}

void generate(Model &model, std::vector<float> logits, int64_t most,
              const std::optional<Tokenizer> &tokenizer) {
  const Clock::time_point start = Clock::now();
  int64_t steps = 0;
  bool is_full = false;
  for (int64_t made = 0; made < most; ++made) {
    const auto token =
        static_cast<int32_t>(std::max_element(logits.begin(), logits.end()) - logits.begin());
    if (tokenizer && tokenizer->ends_text(token)) break;
    std::cout << (tokenizer ? tokenizer->decode(token)
                            : (made > 0 ? "," : "") + std::to_string(token))
              << std::flush;
    is_full = made + 1 < most && model.room() == 0;
    if (made + 1 == most || is_full) break;
    model.advance(&token, 1, 1, logits.data());
    ++steps;
  }
  if (most > 0) std::cout << std::endl;
  model.check_cache();
  if (is_full) std::cerr << "widen-llm: the model's context is full\n";
  report("generating", steps, start);
}

void run(const Options &options) {
  if (options.logits) widen::files::check_destination(*options.logits);
  ModelFile file(options.model);
  const int64_t longest = llama_context(file);
  std::optional<Tokenizer> tokenizer;
  const Tokens prompt =
      options.prompt ? tokenizer.emplace(file).encode(*options.prompt) : options.tokens;
  const auto length = static_cast<int64_t>(prompt.size());
  if (options.prints_tokens) {
    for (int64_t at = 0; at < length; ++at) std::cout << (at > 0 ? "," : "") << prompt[at];
    std::cout << '\n';
    return;
  }
  if (length == 0) throw std::invalid_argument("the prompt is empty");
  if (length > longest) {
    throw std::invalid_argument("the prompt has " + std::to_string(length) +
                                " tokens, but the model's context has room for " +
                                std::to_string(longest));
  }
  if (options.on_cuda) use_cuda();
  Model model(file, length + options.count, options.exact);
  for (const int32_t token : prompt) {
    if (token >= 0 && token < model.vocabulary()) continue;
    throw std::invalid_argument("token " + std::to_string(token) +
                                " is past the model's last, which is " +
                                std::to_string(model.vocabulary() - 1));
  }
  generate(model, read_prompt(model, prompt, options), options.count, tokenizer);
}

}  // namespace
}  // namespace llm

int main(int argc, char **argv) try {
  if (const auto options = llm::read_options(argc, argv)) llm::run(*options);
  return std::cout.flush() ? 0 : 1;
} catch (const std::bad_alloc &) {
  std::cerr << "widen-llm: there is not enough memory\n";
  return 1;
} catch (const std::exception &failure) {
  std::cerr << "widen-llm: " << failure.what() << '\n';
  return dynamic_cast<const std::invalid_argument *>(&failure) != nullptr ? 2 : 1;
}
