// widen-llm's model, for Python to time in turns with its peer. A failure ends the process.
#include "apps/examples/llm/calls.h"
#include "apps/examples/llm/model.h"

namespace {

struct Loaded {
  llm::ModelFile file;
  llm::Model model;
  std::vector<float> logits;

  Loaded(const char *path, int64_t most_tokens)
      : file(path), model(file, most_tokens, false), logits(model.vocabulary()) {}
};

std::unique_ptr<Loaded> loaded;

}  // namespace

extern "C" {

void llm_load(const char *path, int32_t most_tokens) {
  loaded.reset();
  loaded = std::make_unique<Loaded>(path, most_tokens);
}

// Returns the logits after the last token.
const float *llm_advance(int32_t threads, int32_t position, const int32_t *tokens, int32_t count) {
  llm::context.threads = threads;
  loaded->model.rewind(position);
  loaded->model.advance(tokens, count, 1, loaded->logits.data());
  return loaded->logits.data();
}

}  // extern "C"
