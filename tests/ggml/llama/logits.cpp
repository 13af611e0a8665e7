// Usage: widen_llama_logits MODEL [RPC_SERVER...] < SCRIPT
// Drives llama.cpp, and writes the logits of sequence 0 to standard output. A script's lines are:
//   context THREADS FLASH SEQUENCES CACHE_TYPE   starts afresh, with one cache for all sequences
//   decode SEQUENCE POSITION TOKEN ...           one batch
//   remove SEQUENCE
//   save FILE, load FILE                         the state of sequence 0
#include <ggml-rpc.h>
#include <llama.h>

#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

void require(bool holds, const std::string &line) {
  if (holds) return;
  std::cerr << "failed: " << line << '\n';
  exit(1);
}

llama_context *new_context(llama_model *model, std::istream &words) {
  llama_context_params options = llama_context_default_params();
  int flash = 0;
  int type = 0;
  words >> options.n_threads >> flash >> options.n_seq_max >> type;
  options.n_threads_batch = options.n_threads;
  options.flash_attn_type = static_cast<llama_flash_attn_type>(flash);
  options.type_k = options.type_v = static_cast<ggml_type>(type);
  options.n_ctx = 1024;
  options.kv_unified = options.n_seq_max > 1;
  options.swa_full = false;
  return llama_init_from_model(model, options);
}

bool decode(llama_context *context, std::istream &words) {
  const int tokens = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  llama_batch_ext *batch = llama_batch_ext_init(context);
  std::vector<int> outputs;
  for (int sequence = 0, position = 0, token = 0; words >> sequence >> position >> token;) {
    const int index = llama_batch_ext_add_token(batch, sequence, token % tokens);
    llama_batch_ext_set_pos(batch, index, &position);
    llama_batch_ext_set_output_logits(batch, index, true);
    if (sequence == 0) outputs.push_back(index);
  }
  if (llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) != 0) return false;
  llama_batch_ext_free(batch);
  for (const int index : outputs) {
    const float *logits = llama_get_logits_ith(context, index);
    if (logits == nullptr) return false;
    fwrite(logits, sizeof(float), tokens, stdout);
  }
  return true;
}

}  // namespace

int main(int argc, char **argv) {
  llama_backend_init();
  for (int index = 2; index < argc; ++index) {
    void *add = ggml_backend_reg_get_proc_address(ggml_backend_reg_by_name("RPC"),
                                                  "ggml_backend_rpc_add_server");
    ggml_backend_register(
        reinterpret_cast<decltype(ggml_backend_rpc_add_server) *>(add)(argv[index]));
  }
  llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
  require(model != nullptr, argv[1]);
  llama_context *context = nullptr;
  for (std::string line, command, name; std::getline(std::cin, line);) {
    std::istringstream words(line);
    words >> command;
    size_t count = 0;
    llama_token token = 0;
    if (command == "context") {
      llama_free(context);
      context = new_context(model, words);
      require(context != nullptr, line);
    } else if (command == "decode") {
      require(decode(context, words), line);
    } else if (command == "remove" && words >> token) {
      require(llama_memory_seq_rm(llama_get_memory(context), token, -1, -1), line);
    } else if (command == "save" && words >> name) {
      require(llama_state_seq_save_file(context, name.c_str(), 0, &token, 1) != 0, line);
    } else {
      require(command == "load" && words >> name &&
                  llama_state_seq_load_file(context, name.c_str(), 0, &token, 1, &count) != 0,
              line);
    }
  }
  llama_free(context);
  llama_model_free(model);
}
