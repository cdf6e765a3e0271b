#include "read/chat/llama_stand_ins.h"

#include <common.h>
#include <log.h>
#include <sampling.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "base/core/text.h"

// NOLINTBEGIN: the names and forms are llama.cpp's.

const char* llama_model_chat_template(const llama_model* model, const char* name) {
  const weigh::ChatTemplate& chat = model->vocab.chat;
  if (name == nullptr) return chat.jinja.c_str();
  return name == std::string_view("tool_use") ? chat.tool_jinja.c_str() : nullptr;
}
const llama_vocab* llama_model_get_vocab(const llama_model* model) { return &model->vocab; }
llama_token llama_vocab_bos(const llama_vocab*) { return 0; }
llama_token llama_vocab_eos(const llama_vocab*) { return 1; }
bool llama_vocab_get_add_bos(const llama_vocab* vocab) { return vocab->chat.adds_bos; }
bool llama_vocab_get_add_eos(const llama_vocab* vocab) { return vocab->chat.adds_eos; }
std::string common_token_to_piece(const llama_vocab* vocab, llama_token token, bool) {
  return token == 0 ? vocab->chat.bos : vocab->chat.eos;
}

// The other tokens serve only to parse answers, and the lists to speak.
int32_t llama_vocab_n_tokens(const llama_vocab*) { return 0; }
int32_t llama_model_meta_arr_n(const llama_model*, const char*) { return -1; }
int common_log_get_verbosity_thold() { return -1; }
// For the triggers of grammars, which are dropped.
std::string regex_escape(const std::string& text) { return text; }

// So nothing reaches these.
llama_token_attr llama_vocab_get_attr(const llama_vocab*, llama_token) { std::abort(); }
const char* llama_vocab_get_text(const llama_vocab*, llama_token) { std::abort(); }
const char* llama_model_meta_arr_str(const llama_model*, const char*, int32_t) { std::abort(); }
int32_t llama_chat_apply_template(const char*, const llama_chat_message*, size_t, bool, char*, int32_t) {
  std::abort();
}
std::vector<llama_token> common_tokenize(const llama_vocab*, const std::string&, bool, bool) { std::abort(); }
void common_sampling_add_grammar_triggers(common_params_sampling&, const llama_vocab*,
                                          std::vector<common_grammar_trigger>) {
  std::abort();
}
void common_sampling_add_preserved_tokens(common_params_sampling&, const llama_vocab*,
                                          const std::vector<std::string>&) {
  std::abort();
}
common_log* common_log_main() { std::abort(); }
void common_log_add(common_log*, ggml_log_level, const char*, ...) { std::abort(); }

void ggml_abort(const char*, int, const char*, ...) { std::abort(); }

// llama.cpp keeps these in a file that needs all the rest.
std::string string_join(const std::vector<std::string>& values, const std::string& separator) {
  return weigh::join(values, separator);
}

void string_replace_all(std::string& text, const std::string& from, const std::string& to) {
  if (!from.empty()) text = weigh::replace_all(text, from, to);
}

std::string string_repeat(const std::string& text, size_t count) {
  std::string whole;
  while (count-- > 0) whole += text;
  return whole;
}

std::vector<std::string> string_split(const std::string& text, const std::string& separator) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + separator.size()) {
    end = text.find(separator, start);
    pieces.push_back(text.substr(start, end - start));
  }
  return pieces;
}

std::string string_format(const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  char* text = nullptr;
  if (::vasprintf(&text, format, arguments) < 0) std::abort();
  va_end(arguments);
  return std::unique_ptr<char, void (*)(void*)>(text, std::free).get();
}

// NOLINTEND
