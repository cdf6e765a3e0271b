// Puts chats through a template with llama.cpp's Jinja. A template is a program from an untrusted file, so it
// runs in another process, with limits on time, memory and output.
//
// Where a template fails, these throw a clause such as "it runs too long", for the caller's sentence: as
// ChatRefused if only that chat is at fault.
#pragma once

#include <atomic>
#include <chrono>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "read/chat/chat_template.h"
#include "read/chat/limited_worker.h"

namespace weigh {

struct DatedText {
  std::string text;
  std::vector<std::string> time_formats;  // that the template gave to strftime_now
};

class ChatRenderer {
 public:
  // Throws if the template does not parse. `cancel` may be null.
  explicit ChatRenderer(ChatTemplate chat, const std::atomic<bool>* cancel = nullptr);

  const ChatTemplate& chat() const { return chat_; }

  // The text that llama-server tokenizes for this chat, with its defaults and its handling of each format. An
  // answer that ends the chat is closed, and not continued.
  std::string prompt(const ChatRequest& request);

  // What the template alone gives at that `time`, for the variables that transformers passes. Any keyword
  // replaces one of those.
  DatedText render(const ChatRequest& request, std::time_t time);

 private:
  std::string ask(const std::string& question, std::chrono::microseconds allowance);

  ChatTemplate chat_;
  LimitedWorker worker_;
};

// Throws a whole message unless the template parses. `origin` names it there.
void require_valid_template(std::string_view text, std::string_view origin);

}  // namespace weigh
