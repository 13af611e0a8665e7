// Reads a line of token ids for each sentence, and prints a line of 384 numbers for each.
#include <malloc.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <iterator>
#include <sstream>

#include "encoder.h"

namespace {

constexpr const char *kUsage =
    "usage: embed model.safetensors f32|bf16|int8 [TARGET [RUNS]] < token-ids\n"
    "With RUNS, the best time goes to standard error.";

const std::map<std::string, widen_type> kTypes = {
    {"f32", WIDEN_F32}, {"bf16", WIDEN_BF16}, {"int8", WIDEN_I8}};
const std::map<std::string, widen_target> kTargets = {
    {"host", WIDEN_TARGET_HOST},
    {"reference", WIDEN_TARGET_REFERENCE},
    {"x86-avx2", WIDEN_TARGET_X86_AVX2},
    {"x86-avx512", WIDEN_TARGET_X86_AVX512},
    {"x86-avx512-vnni", WIDEN_TARGET_X86_AVX512_VNNI},
    {"x86-avx512-dot", WIDEN_TARGET_X86_AVX512_DOT},
    {"arm-neon", WIDEN_TARGET_ARM_NEON},
    {"arm-neon-dot", WIDEN_TARGET_ARM_NEON_DOT},
    {"arm-neon-i8mm", WIDEN_TARGET_ARM_NEON_I8MM}};

std::vector<Sentence> read_sentences() {
  std::vector<Sentence> sentences;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream ids(line);
    sentences.emplace_back(std::istream_iterator<int64_t>(ids), std::istream_iterator<int64_t>());
    if (sentences.back().empty() || !ids.eof()) {
      throw std::runtime_error("line " + std::to_string(sentences.size()) + " is not token ids");
    }
  }
  return sentences;
}

void print_best_time(const Encoder &encoder, const std::vector<Sentence> &sentences, int runs) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::milli> best = std::chrono::hours(1);
  while (runs-- > 0) {
    const auto start = Clock::now();
    encoder(sentences);
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  std::cerr << best.count() << " ms\n";
}

void run(const std::vector<std::string> &words) {
  const std::string target = words.size() > 2 ? words[2] : "host";
  if (words.size() < 2 || kTypes.count(words[1]) == 0 || kTargets.count(target) == 0) {
    throw std::runtime_error(kUsage);
  }
  context.target = kTargets.at(target);
  Weights weights(words[0]);
  const Encoder encoder(weights, kTypes.at(words[1]));
  const std::vector<Sentence> sentences = read_sentences();
  if (sentences.empty()) return;
  const Matrix embeddings = encoder(sentences);
  for (int64_t row = 0; row < embeddings.rows; ++row) {
    for (int64_t i = 0; i < embeddings.columns; ++i) {
      std::printf("%.9g%c", embeddings[row][i], i + 1 < embeddings.columns ? ' ' : '\n');
    }
  }
  if (words.size() > 3) print_best_time(encoder, sentences, std::stoi(words[3]));
}

}  // namespace

int main(int argc, char **argv) {
  // Else glibc gives each layer's activations back to the system, and the next faults them in
  // again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  try {
    run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "embed: " << error.what() << '\n';
    return 1;
  }
}
