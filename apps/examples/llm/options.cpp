#include "options.h"

#include <getopt.h>

#include <charconv>
#include <iostream>
#include <sstream>

#include "apps/files/terminal_text.h"
#include "calls.h"
#include "runtime/tables/targets.h"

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

}  // namespace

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

}  // namespace llm
