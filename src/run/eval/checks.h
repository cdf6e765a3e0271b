// The user's own questions, with the answers that they expect.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/pattern.h"
#include "base/core/sizes.h"
#include "run/runner/engine.h"

namespace weigh {

inline constexpr std::uint64_t kMostChecksBytes = 64 * kMiB;
// Stands for an answer that the server could not parse. It fails every check.
inline constexpr std::string_view kGarbledAnswer = "(garbled: the server could not parse this answer)";

enum class Match : std::uint8_t { kExact, kContains, kRegex, kAny };

struct Question {
  std::uint64_t line = 0;
  std::string slice;
  std::vector<ChatMessage> messages;
  bool is_prompt = false;  // one text, which a model without a chat template continues
  std::uint64_t max_tokens = 0;
  Match match = Match::kContains;
  std::string expected;
  std::optional<Pattern> pattern;
  std::vector<std::string> forbidden;
  bool wants_json = false;

  bool accepts(std::string_view answer) const;
};

// One JSON object on each line. Throws for the first bad line, with its number.
std::vector<Question> read_questions(const std::string& path);

}  // namespace weigh
