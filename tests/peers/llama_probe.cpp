// Shows what stock llama.cpp makes of a GGUF file, as raw numbers on standard output.
//   llama_probe tokens MODEL < text       the int32 token ids, with the BOS or EOS that the file asks for
//   llama_probe logits MODEL < int32 ids  the float32 logits of every position
#include <llama.h>
//   llama_probe memory MODEL < "CONTEXT SEQUENCES MICRO_BATCH CACHE_TYPE FLASH"
//                                         the bytes of the weights as text; the log has the other buffers

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace {

int print_tokens(const llama_model* model, const std::string& text) {
  std::vector<llama_token> tokens(text.size() * 3 + 8);
  const int count = llama_tokenize(llama_model_get_vocab(model), text.data(), static_cast<int>(text.size()),
                                   tokens.data(), static_cast<int>(tokens.size()), true, true);
  if (count < 0) return 1;
  std::fwrite(tokens.data(), sizeof(llama_token), count, stdout);
  return 0;
}

int print_logits(llama_model* model, const std::string& ids) {
  const auto count = static_cast<int>(ids.size() / sizeof(llama_token));
  llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch = params.n_ubatch = std::max(count, 32);
  // Nothing but the file may round.
  params.type_k = params.type_v = GGML_TYPE_F32;
  params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  params.n_threads = params.n_threads_batch = 1;
  llama_context* context = llama_init_from_model(model, params);
  if (context == nullptr) return 1;

  llama_batch batch = llama_batch_init(count, 0, 1);
  batch.n_tokens = count;
  std::memcpy(batch.token, ids.data(), count * sizeof(llama_token));
  for (int i = 0; i < count; ++i) {
    batch.pos[i] = i;
    batch.n_seq_id[i] = 1;
    batch.seq_id[i][0] = 0;
    batch.logits[i] = 1;
  }
  if (llama_decode(context, batch) != 0) return 1;
  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
  for (int i = 0; i < count; ++i)
    std::fwrite(llama_get_logits_ith(context, i), sizeof(float), vocabulary, stdout);
  return 0;
}

int print_memory(llama_model* model, const std::string& settings) {
  llama_context_params params = llama_context_default_params();
  std::string type;
  bool has_flash = false;
  std::istringstream(settings) >> params.n_ctx >> params.n_seq_max >> params.n_ubatch >> type >> has_flash;
  for (int id = 0; id < GGML_TYPE_COUNT; ++id) {
    const char* name = ggml_type_name(static_cast<ggml_type>(id));
    if (name != nullptr && type == name) params.type_k = params.type_v = static_cast<ggml_type>(id);
  }
  params.n_ctx *= params.n_seq_max;
  params.flash_attn_type = has_flash ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  params.swa_full = false;  // as in llama.cpp's own programs
  if (llama_init_from_model(model, params) == nullptr) return 1;
  std::cout << llama_model_size(model);
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  ggml_backend_load_all();
  llama_model_params params = llama_model_default_params();
  params.vocab_only = std::strcmp(argv[1], "tokens") == 0;
  params.no_alloc = std::strcmp(argv[1], "memory") == 0;
  params.use_mmap = !params.no_alloc;
  llama_model* model = llama_model_load_from_file(argv[2], params);
  if (model == nullptr) return 1;
  const std::string input(std::istreambuf_iterator<char>(std::cin), {});
  if (params.no_alloc) return print_memory(model, input);
  return params.vocab_only ? print_tokens(model, input) : print_logits(model, input);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
