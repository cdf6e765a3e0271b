#include "model/pre_tokenizer.h"

#include <vector>

#include "core/error.h"
#include "core/text.h"

namespace weigh {
namespace {

// Each step is a regular expression, or one of these.
constexpr const char* kGpt2Words = "<ByteLevel's own pattern>";
constexpr const char* kSingleDigits = "<single digits>";

struct Known {
  std::string_view name;
  std::vector<std::string> steps;
  bool ignores_merges = false;
};

std::string words_then(std::string_view digits) {
  return fmt::format("{}|{}|{}", R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+)", digits,
                     R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)");
}

std::vector<Known> known_splittings() {
  return {
      {"gpt-2", {kGpt2Words}},
      {"smollm", {kSingleDigits, kGpt2Words}},
      {"llama-bpe", {words_then(R"(\p{N}{1,3})")}, true},
      {"dbrx", {words_then(R"(\p{N}{1,3})")}},
      {"qwen2", {words_then(R"(\p{N})")}},
  };
}

void collect_steps(const JsonNode& node, std::vector<std::string>& steps) {
  const std::string type = node["type"].text_or("");
  const std::string behaviour = node["behavior"].text_or("");
  const bool keeps_matches = node["invert"].flag_or(false) ? behaviour == "Removed" : behaviour == "Isolated";
  if (type == "Sequence") {
    for (const JsonNode& inner : node["pretokenizers"].items()) collect_steps(inner, steps);
  } else if (type == "ByteLevel" && !node["add_prefix_space"].flag_or(false)) {
    if (node["use_regex"].flag_or(true)) steps.emplace_back(kGpt2Words);
  } else if (type == "Digits" && node["individual_digits"].flag_or(false)) {
    steps.emplace_back(kSingleDigits);
  } else if (type == "Split" && keeps_matches && node["pattern"]["Regex"]) {
    // Files differ in whether line ends are escaped for the expression or only for JSON.
    steps.push_back(replace_all(replace_all(node["pattern"]["Regex"].text(), "\r", "\\r"), "\n", "\\n"));
  } else {
    steps.push_back(node.dump());
  }
}

}  // namespace

std::string recognise_pre_tokenizer(const JsonNode& settings) {
  std::vector<std::string> steps;
  collect_steps(settings["pre_tokenizer"], steps);
  const bool ignores_merges = settings["model"]["ignore_merges"].flag_or(false);
  for (const Known& known : known_splittings()) {
    if (known.steps == steps && known.ignores_merges == ignores_merges) return std::string(known.name);
  }
  fail(
      "{} splits text in a way that weigh does not know ({:.200}), so llama.cpp would get other tokens. "
      "Run this model with transformers or vLLM.",
      settings.where(), join(steps, "; "));
}

}  // namespace weigh
