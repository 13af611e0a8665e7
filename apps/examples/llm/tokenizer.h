// Byte-level BPE, as a GGUF file describes it.
#pragma once

#include <unordered_map>

#include "model_file.h"

namespace llm {

class Tokenizer {
 public:
  explicit Tokenizer(const ModelFile &file);

  // The text must be UTF-8. A special token's own text gives that token. The tokens that the
  // model wants at either end are added, unless the text has them.
  std::vector<int32_t> encode(std::string_view text) const;
  // Its bytes, which need not be whole characters. A control or unknown token has none.
  std::string decode(int32_t token) const;
  bool ends_text(int32_t token) const { return endings_.count(token) != 0; }

 private:
  struct Merge {
    int32_t rank, token;
  };

  int32_t id_in(const std::string &key, std::optional<double> absent = {}) const;
  void encode_plain(std::string_view text, std::vector<int32_t> &tokens) const;
  void encode_word(std::string_view word, std::vector<int32_t> &tokens) const;

  const ModelFile &file_;
  std::shared_ptr<void> pattern_;
  bool takes_whole_words_ = false;
  std::vector<std::string_view> texts_;
  std::vector<int32_t> types_, specials_;
  std::set<int32_t> endings_;
  std::unordered_map<std::string_view, int32_t> ids_;
  std::unordered_map<uint64_t, Merge> merges_;  // by the two tokens
  std::string spelling_[256];                   // of each byte in a token's text
};

}  // namespace llm
