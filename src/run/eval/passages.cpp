#include "run/eval/passages.h"

#include <algorithm>

#include "base/core/text.h"

namespace weigh {
namespace {

constexpr std::size_t kPassageBytes = 240;
constexpr std::size_t kBytesPerToken = 4;

// The first place from `at` on that is between words, or between characters where words are far apart.
std::size_t cut_near(std::string_view text, std::size_t at) {
  constexpr std::size_t kLongestWord = 24;
  if (at >= text.size()) return text.size();
  if (const std::size_t gap = text.substr(at, kLongestWord).find_first_of(" \n");
      gap != std::string_view::npos)
    return at + gap;
  while (at < text.size() && (text[at] & 0xc0) == 0x80) ++at;
  return at;
}

void add_passages(std::string_view text, std::vector<std::string>& passages) {
  while (!text.empty()) {
    const std::size_t end = cut_near(text, kPassageBytes);
    if (const std::string_view passage = trim(text.substr(0, end)); passage.size() >= kPassageBytes / 12)
      passages.emplace_back(passage);
    text.remove_prefix(end);
  }
}

}  // namespace

std::vector<std::string> passages_of(std::span<const Corpus> texts, std::uint64_t tokens) {
  const std::size_t share = std::max<std::size_t>(
      std::min<std::size_t>(tokens * kBytesPerToken / kPassageBytes, kMostPassages) / texts.size(), 1);
  std::vector<std::string> chosen;
  for (const Corpus& text : texts) {
    std::vector<std::string> all;
    add_passages(text.text, all);
    for (const std::vector<ChatMessage>& conversation : text.conversations) {
      for (const ChatMessage& message : conversation) add_passages(message.content, all);
    }
    const std::size_t count = std::min(share, all.size());
    for (std::size_t i = 0; i < count; ++i) chosen.push_back(std::move(all[i * all.size() / count]));
  }
  remove_repeats(chosen);
  return chosen;
}

std::string_view query_for(std::string_view passage) {
  const std::size_t start = passage.size() > kPassageBytes / 2 ? cut_near(passage, passage.size() / 3) : 0;
  return trim(passage.substr(start, cut_near(passage, start + kPassageBytes / 5) - start));
}

}  // namespace weigh
