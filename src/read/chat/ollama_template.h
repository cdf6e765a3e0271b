// Ollama's Go template for a Jinja one. It is derived from what the Jinja renders for made-up chats, and
// checked on others.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weigh {

struct ChatTemplate {
  std::string jinja;
  std::string bos;  // the texts of these tokens
  std::string eos;
  bool adds_bos = false;        // the tokenizer does, so the template must not
  bool needs_renderer = false;  // Ollama takes no template for this architecture
};

struct OllamaTemplate {
  std::string text;  // empty if none could be derived
  std::vector<std::string> stops;
  std::string renderer;  // Ollama's own code for this format, if it has any
  std::string parser;
  std::string obstacle;            // why prompts will not be the Jinja's, as a clause. Empty if they will
  std::vector<std::string> notes;  // on what no Modelfile can mend, a sentence each
};

OllamaTemplate derive_ollama_template(const ChatTemplate& chat);

// Throws unless Jinja would parse it. `origin` names it in the message.
void require_valid_template(std::string_view text, std::string_view origin);

}  // namespace weigh
