#include "read/chat/ollama_renderers.h"

#include <vector>

namespace weigh {
namespace {

// `reply` follows the opening of the model's turn.
std::string gemma4_jinja(const std::string& reply) {
  return R"({{ bos_token }}{% set told = messages[0].role == 'system' %}
{% if told or enable_thinking %}{{ '<|turn>system\n' ~ ('<|think|>\n' if enable_thinking) ~
    (messages[0].content | trim if told) ~ '<turn|>\n' }}{% endif %}
{% for m in messages[1 if told else 0:] %}
{% if not (m.role == 'assistant' and loop.index0 > 0 and loop.previtem.role == m.role) %}
<|turn>{{ 'model' if m.role == 'assistant' else m.role }}
{% endif %}{{ m.content | trim }}<turn|>
{% endfor %}{{ '<|turn>model\n' }})" +
         reply;
}

}  // namespace

std::span<const OllamaRenderer> ollama_renderers() {
  static const std::vector<OllamaRenderer> kRenderers = {
      {"qwen3.5", "qwen3.5", R"({% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content | trim }}<|im_end|>
{% endfor %}{{ '<|im_start|>assistant\n<think>\n' ~ ('\n</think>\n\n' if enable_thinking is false) }})"},
      {"qwen3-coder", "qwen3-coder",
       R"({% for m in (messages | selectattr('role', 'eq', 'system') | selectattr('content') | list)[:1] +
    messages | rejectattr('role', 'eq', 'system') | list %}<|im_start|>{{ m.role }}
{{ m.content }}<|im_end|>
{% endfor %}{{ '<|im_start|>assistant\n' }})"},
      {"nemotron-3-nano", "nemotron-3-nano", R"({% set told = messages[0].role == 'system' %}
{{ '\n\n\n<|im_start|>system\n' ~ (messages[0].content if told) ~ '<|im_end|>\n' }}
{% for m in messages[1 if told else 0:] %}<|im_start|>{{ m.role }}
{{ ('<think></think>' ~ m.content) | trim if m.role == 'assistant' else m.content }}<|im_end|>
{% endfor %}{{ '\n<|im_start|>assistant\n<think>' ~ ('</think>' if enable_thinking is false else '\n') }})"},
      {"gemma4-small", "gemma4", gemma4_jinja("")},
      {"gemma4-large", "gemma4",
       gemma4_jinja(R"({{ '<|channel>thought\n<channel|>' if not enable_thinking }})")}};
  return kRenderers;
}

}  // namespace weigh
