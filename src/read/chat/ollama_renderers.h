// The formats that Ollama renders with its own code, which brings tool calls.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace weigh {

struct OllamaRenderer {
  std::string_view name;
  std::string_view parser;
  std::string jinja;  // that does the same for a chat without tools
};

std::span<const OllamaRenderer> ollama_renderers();

}  // namespace weigh
