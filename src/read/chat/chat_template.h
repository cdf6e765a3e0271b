// A model's Jinja chat template, and a chat to put through it.
#pragma once

#include <span>
#include <string>

#include "base/core/error.h"
#include "read/dataset/sample.h"
#include "read/formats/metadata.h"

namespace weigh {

struct ChatTemplate {
  std::string jinja;
  std::string bos;  // the texts of these tokens
  std::string eos;
  bool adds_bos = false;  // the tokenizer does, so the template must not
  bool adds_eos = false;
  std::string tool_jinja;  // for chats that offer tools, where that is another

  bool operator==(const ChatTemplate&) const = default;
};

// From a GGUF's keys. Its `jinja` is empty if there is none.
ChatTemplate chat_template_of(const Metadata& metadata);

struct ChatRequest {
  std::span<const ChatMessage> messages;  // the first holds the tools
  bool opens_reply = false;               // add_generation_prompt
  std::string keywords = "{}";            // chat_template_kwargs, as JSON
};

// The template does not take this chat, but may take others.
struct ChatRefused : Error {
  explicit ChatRefused(const std::string& cause) : Error(ErrorKind::kInput, cause) {}
};

}  // namespace weigh
