#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <map>
#include <queue>
#include <stdexcept>

namespace llm {
namespace {

using widen::files::printable;

enum TokenType { kUnknown = 2, kControl = 3, kUserDefined = 4 };

// A file names only one end of a turn, if any, so llama.cpp too knows the others by their text.
constexpr const char *kEndings[] = {"<|im_end|>",    "<|eot_id|>",           "<|eom_id|>",
                                    "<|endoftext|>", "<|end_of_text|>",      "<|end|>",
                                    "<end_of_turn>", "<end_of_utterance>",   "<EOT>",
                                    "</s>",          "<｜end▁of▁sentence｜>"};

const std::vector<KnownKey> kKeys = {{"tokenizer.ggml.model"},
                                     {"tokenizer.ggml.pre"},
                                     {"tokenizer.ggml.tokens"},
                                     {"tokenizer.ggml.token_type*"},
                                     {"tokenizer.ggml.merges"},
                                     {"tokenizer.ggml.*_token_id"},
                                     {"tokenizer.ggml.add_*_token"},
                                     {"tokenizer.ggml.normalizer.*", 0},
                                     // These have no say in how BPE cuts a text.
                                     {"tokenizer.ggml.scores"},
                                     {"tokenizer.ggml.add_space_prefix"},
                                     {"tokenizer.ggml.clean_spaces"},
                                     {"tokenizer.ggml.remove_extra_whitespaces"},
                                     {"tokenizer.chat_template*"},
                                     {"tokenizer.huggingface.json"}};

// PCRE2's \s is not quite Unicode's White_Space.
#define LLM_SPACE R"(\t-\r\x{85}\p{Z})"
#define LLM_WORDS R"('(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?[^\p{L}\p{N})" LLM_SPACE "]+"

// How each tokenizer.ggml.pre cuts text into words. For SmolLM a digit stands alone, and the text
// before it is cut as if it ended there.
const std::map<std::string_view, const char *> kPatterns = {
    {"gpt-2", LLM_WORDS R"(| ?\p{N}+|[)" LLM_SPACE "]+(?![^" LLM_SPACE "])|[" LLM_SPACE "]+"},
    {"smollm", LLM_WORDS R"(|\p{N}|[)" LLM_SPACE R"(]+(?![^\p{N})" LLM_SPACE "])|[" LLM_SPACE "]+"},
    {"llama-bpe",
     R"((?i:'(?:[sdmt]|ll|ve|re))|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\p{L}\p{N})" LLM_SPACE
     R"(]+[\r\n]*|[)" LLM_SPACE R"(]*[\r\n]+|[)" LLM_SPACE "]+(?![^" LLM_SPACE "])|[" LLM_SPACE
     "]+"}};

std::string_view pattern_name(const ModelFile &file) {
  const std::string_view name = file.text("tokenizer.ggml.pre", "none");
  return name == "llama3" || name == "llama-v3" || name == "falcon3" ? "llama-bpe" : name;
}

std::shared_ptr<void> compile_pattern(const ModelFile &file) {
  const std::string_view model = file.text("tokenizer.ggml.model", "none");
  const std::string_view words = pattern_name(file);
  if (model != "gpt2" || kPatterns.count(words) == 0) {
    throw std::invalid_argument(
        "the model's tokenizer is " + printable(model) + " with the pattern " + printable(words) +
        ", and widen-llm has gpt2 with gpt-2, smollm or llama-bpe; give --tokens");
  }
  int code = 0;
  PCRE2_SIZE place = 0;
  pcre2_code *pattern =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(kPatterns.at(words)), PCRE2_ZERO_TERMINATED,
                    PCRE2_UTF | PCRE2_ANCHORED, &code, &place, nullptr);
  if (pattern == nullptr) throw std::runtime_error("PCRE2 was built without Unicode");
  return {pattern, pcre2_code_free};
}

uint64_t pair_of(int32_t left, int32_t right) {
  return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
}

}  // namespace

Tokenizer::Tokenizer(const ModelFile &file)
    : file_(file),
      pattern_(compile_pattern(file)),
      takes_whole_words_(pattern_name(file) == "llama-bpe"),
      texts_(file.texts("tokenizer.ggml.tokens")),
      types_(file.integers("tokenizer.ggml.token_type")) {
  file.require_known_keys("tokenizer.", kKeys);
  types_.resize(texts_.size());
  endings_ = {id_in("eos_token_id", -1), id_in("eot_token_id", -1), id_in("eom_token_id", -1)};
  for (int32_t token = 0; token < static_cast<int32_t>(texts_.size()); ++token) {
    ids_.emplace(texts_[token], token);
    if (std::count(std::begin(kEndings), std::end(kEndings), texts_[token]) != 0) {
      endings_.insert(token);
      types_[token] = kControl;
    }
    const bool is_special = types_[token] >= kUnknown && types_[token] <= kUserDefined;
    if (is_special && !texts_[token].empty()) specials_.push_back(token);
  }
  int32_t rank = 0;
  for (const std::string_view merge : file.texts("tokenizer.ggml.merges")) {
    const std::string_view left = merge.substr(0, merge.find(' '));
    const std::string_view right = merge.substr(std::min(left.size() + 1, merge.size()));
    const auto joined = ids_.find(std::string(left).append(right));
    if (ids_.count(left) == 0 || ids_.count(right) == 0 || joined == ids_.end())
      throw std::invalid_argument("the tokenizer's merge " + printable(merge) +
                                  " is not of tokens");
    merges_.emplace(pair_of(ids_.at(left), ids_.at(right)), Merge{rank++, joined->second});
  }
  // A printable byte is its own Latin-1 character, and the others follow those in order.
  for (int byte = 0, next = 256; byte < 256; ++byte) {
    const bool shows = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    const int code = shows ? byte : next++;
    spelling_[byte] = code < 128 ? std::string(1, static_cast<char>(code))
                                 : std::string{static_cast<char>(0xC0 | code >> 6),
                                               static_cast<char>(0x80 | code % 64)};
  }
}

int32_t Tokenizer::id_in(const std::string &key, std::optional<double> absent) const {
  const double id = file_.number("tokenizer.ggml." + key, absent);
  return id >= 0 && id <= INT32_MAX ? static_cast<int32_t>(id) : -1;
}

std::vector<int32_t> Tokenizer::encode(std::string_view text) const {
  if (!widen::files::is_utf8(text)) throw std::invalid_argument("the prompt is not UTF-8");
  std::vector<int32_t> tokens;
  size_t done = 0;
  for (size_t at = 0; at < text.size(); at = std::max(at + 1, done)) {
    std::string_view longest;
    for (const int32_t special : specials_) {
      const std::string_view own = texts_[special];
      if (own.size() > longest.size() && text.substr(at, own.size()) == own) longest = own;
    }
    if (longest.empty() || !widen::files::is_utf8(longest)) continue;
    encode_plain(text.substr(done, at - done), tokens);
    tokens.push_back(ids_.at(longest));
    done = at + longest.size();
  }
  encode_plain(text.substr(done), tokens);
  if (file_.number("tokenizer.ggml.add_bos_token", takes_whole_words_ ? 1 : 0) != 0 &&
      (tokens.empty() || tokens.front() != id_in("bos_token_id")))
    tokens.insert(tokens.begin(), id_in("bos_token_id"));
  if (file_.number("tokenizer.ggml.add_eos_token", 0) != 0 &&
      (tokens.empty() || tokens.back() != id_in("eos_token_id")))
    tokens.push_back(id_in("eos_token_id"));
  return tokens;
}

void Tokenizer::encode_plain(std::string_view text, std::vector<int32_t> &tokens) const {
  const std::shared_ptr<pcre2_match_data> match(pcre2_match_data_create(1, nullptr),
                                                pcre2_match_data_free);
  while (!text.empty()) {
    if (pcre2_match(static_cast<pcre2_code *>(pattern_.get()),
                    reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0, PCRE2_NO_UTF_CHECK,
                    match.get(), nullptr) < 0) {
      throw std::runtime_error("PCRE2 could not cut the prompt into words");
    }
    const size_t length = pcre2_get_ovector_pointer(match.get())[1];
    encode_word(text.substr(0, length), tokens);
    text.remove_prefix(length);
  }
}

// Joins the neighbours whose merge ranks first, and of those the leftmost, until none is left.
void Tokenizer::encode_word(std::string_view word, std::vector<int32_t> &tokens) const {
  std::string spelled;
  std::map<size_t, int32_t> parts;  // by their place
  for (const unsigned char byte : word) {
    spelled += spelling_[byte];
    // The model's own tokenizer, too, passes over a byte that its vocabulary lacks.
    if (ids_.count(spelling_[byte]) != 0) parts.emplace(spelled.size(), ids_.at(spelling_[byte]));
  }
  if (takes_whole_words_ && ids_.count(spelled) != 0) return tokens.push_back(ids_.at(spelled));

  const auto merge_at = [&](auto part) -> const Merge * {
    if (part == parts.end() || std::next(part) == parts.end()) return nullptr;
    const auto found = merges_.find(pair_of(part->second, std::next(part)->second));
    return found != merges_.end() ? &found->second : nullptr;
  };
  using Offer = std::pair<int32_t, size_t>;  // a rank and a place
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  const auto offer = [&](auto part) {
    if (const Merge *merge = merge_at(part)) offers.emplace(merge->rank, part->first);
  };
  for (auto part = parts.begin(); part != parts.end(); ++part) offer(part);
  while (!offers.empty()) {
    const auto [rank, place] = offers.top();
    offers.pop();
    const auto part = parts.find(place);
    const Merge *merge = merge_at(part);
    if (merge == nullptr || merge->rank != rank) continue;
    part->second = merge->token;
    parts.erase(std::next(part));
    offer(part);
    if (part != parts.begin()) offer(std::prev(part));
  }
  for (const auto &part : parts) tokens.push_back(part.second);
}

std::string Tokenizer::decode(int32_t token) const {
  if (token >= static_cast<int32_t>(texts_.size()) || types_[token] == kControl ||
      types_[token] == kUnknown)
    return "";
  if (types_[token] == kUserDefined) return std::string(texts_[token]);
  std::string bytes;
  for (std::string_view rest = texts_[token]; !rest.empty();) {
    const std::string_view letter = rest.substr(0, (rest[0] & 0x80) != 0 ? 2 : 1);
    const auto byte = std::find(spelling_, spelling_ + 256, letter) - spelling_;
    bytes += byte < 256 ? std::string(1, static_cast<char>(byte)) : std::string(letter);
    rest.remove_prefix(letter.size());
  }
  return bytes;
}

}  // namespace llm
