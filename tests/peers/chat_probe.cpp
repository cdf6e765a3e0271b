// Shows the prompts that weigh makes with a GGUF's chat template.
//   chat_probe MODEL < requests   each a line of JSON, as for /apply-template. Each prompt ends with a zero,
//                                 and is empty where the template fails.
#include <iostream>

#include "base/io/local_file.h"
#include "read/chat/renderer.h"
#include "read/dataset/chats.h"
#include "read/formats/gguf.h"

int main(int count, char** arguments) {
  using namespace weigh;
  if (count != 2) return 2;
  ChatRenderer renderer(chat_template_of(read_gguf({arguments[1], open_local_file(arguments[1])}).metadata));
  for (std::string line; std::getline(std::cin, line); std::cout << '\0') {
    const JsonNode request = JsonNode::parse(line, "the request");
    std::vector<ChatMessage> messages = chat_of(request["messages"]);
    add_chat_settings(request, messages);
    try {
      std::cout << renderer.prompt(
          {messages, request["add_generation_prompt"].flag(), request["chat_template_kwargs"].dump()});
    } catch (const Error& error) {
      std::cerr << error.what() << '\n';
    }
  }
}
