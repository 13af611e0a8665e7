#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <iostream>
#include <sstream>

#include "apps/files/tensor_files.h"
#include "calls.h"
#include "model.h"
#include "runtime/tables/targets.h"
#include "tokenizer.h"

namespace llm {
namespace {

constexpr const char *kUsage =
    "Usage: widen-llm MODEL.gguf (-p TEXT | --tokens 1,2,3) [OPTION...]\n"
    "Continues a prompt greedily, with the same logits on every CPU and on CUDA, for any chunks\n"
    "and threads.\n\n"
    "  -p, --prompt TEXT  The prompt\n"
    "  --tokens LIST      The prompt as token ids. It needs no tokenizer, and ids are printed\n"
    "  -n, --count N      The most tokens to generate (default: 128, or 0 with --logits)\n"
    "  --logits FILE.npy  Write the logits after each token of the prompt, [tokens, vocabulary]\n"
    "  --print-tokens     Only print the prompt's token ids\n"
    "  --chunk N          Tokens that go through the model at once (default: 512)\n"
    "  --threads N        Threads to use (default: WIDEN_NUM_THREADS, else those allowed)\n"
    "  --target TARGET    cuda, or a CPU target that `widen targets` lists (default: host)\n"
    "  --exact            Do not round activations to bytes. It is slower\n";

int32_t read_number(const char *flag, const std::string &text, int32_t least) {
  int32_t value = -1;
  const char *end = text.data() + text.size();
  const char *start = text.data() + std::min(text.find_first_not_of(' '), text.size());
  if (std::from_chars(start, end, value).ptr == end && value >= least) return value;
  throw std::invalid_argument(std::string(flag) + " has " + widen::files::printable(text) +
                              ", but needs a whole number from " + std::to_string(least) +
                              " to 2147483647");
}

widen_target read_target(const std::string &name) {
  std::string names = "host";
  for (const widen::TargetInfo &each : widen::kTargets) {
    if (each.target == WIDEN_TARGET_VULKAN) continue;
    if (name == each.name) return each.target;
    (names += ", ") += each.name;
  }
  if (name == "host" || name == widen::kHostFamily) return WIDEN_TARGET_HOST;
  throw std::invalid_argument("--target is " + widen::files::printable(name) + "; use one of " +
                              names);
}

struct Options {
  std::string model;
  std::optional<std::string> prompt, logits;
  std::vector<int32_t> tokens;
  int64_t count = 0, chunk = 512;
  bool exact = false, prints_tokens = false, on_cuda = false;
};

// It also sets the context's target and threads. Returns nothing once it has printed the help.
std::optional<Options> read_options(int argc, char **argv) {
  const option flags[] = {{"prompt", 1, nullptr, 'p'},
                          {"count", 1, nullptr, 'n'},
                          {"tokens", 1, nullptr, 'k'},
                          {"logits", 1, nullptr, 'l'},
                          {"chunk", 1, nullptr, 'c'},
                          {"threads", 1, nullptr, 'j'},
                          {"target", 1, nullptr, 't'},
                          {"exact", 0, nullptr, 'e'},
                          {"help", 0, nullptr, 'h'},
                          {"print-tokens", 0, nullptr, 'i'},
                          {}};
  Options options;
  std::optional<int64_t> count;
  for (int flag = 0; (flag = getopt_long(argc, argv, "p:n:h", flags, nullptr)) != -1;) {
    switch (flag) {
      case 'p': options.prompt = optarg; break;
      case 'n': count = read_number("-n", optarg, 0); break;
      case 'l': options.logits = optarg; break;
      case 'c': options.chunk = read_number("--chunk", optarg, 1); break;
      case 'j': context.threads = read_number("--threads", optarg, 1); break;
      case 't': context.target = read_target(optarg); break;
      case 'e': options.exact = true; break;
      case 'i': options.prints_tokens = true; break;
      case 'k': {
        std::istringstream list(std::string(optarg) + ",");
        for (std::string id; std::getline(list, id, ',');)
          options.tokens.push_back(read_number("--tokens", id, 0));
        break;
      }
      case 'h': std::cout << kUsage; return {};
      default: throw std::invalid_argument("see widen-llm --help");
    }
  }
  if (optind != argc - 1 || options.prompt.has_value() == !options.tokens.empty())
    throw std::invalid_argument("give one model, and either -p or --tokens; see widen-llm --help");
  options.model = argv[optind];
  options.count = count.value_or(options.logits ? 0 : 128);
  options.on_cuda = context.target == WIDEN_TARGET_CUDA;
  // What is left on the host, such as the embeddings, stays there.
  if (options.on_cuda) context.target = WIDEN_TARGET_HOST;
  return options;
}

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
