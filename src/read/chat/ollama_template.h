// Ollama's Go template for a Jinja one. It is derived from what the Jinja renders for a few made-up chats:
// the text before, between and after their messages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weigh {

struct ChatTemplate {
  std::string jinja;
  std::string bos;  // the texts of these tokens
  std::string eos;
  bool adds_bos = false;  // the tokenizer does, so the template must not
};

struct OllamaTemplate {
  std::string text;  // empty if none could be derived
  std::vector<std::string> stops;
  std::string renderer;                  // Ollama's own code for this format, if it has any
  std::vector<std::string> differences;  // from the Jinja, a sentence each
};

OllamaTemplate derive_ollama_template(const ChatTemplate& chat);

// Throws unless Jinja would parse it. `origin` names it in the message.
void require_valid_template(std::string_view text, std::string_view origin);

}  // namespace weigh
