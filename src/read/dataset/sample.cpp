#include "read/dataset/sample.h"

#include <cmath>
#include <utility>

namespace weigh {

std::uint64_t Passage::bytes() const {
  std::uint64_t sum = text.size();
  for (const ChatMessage& message : chat) {
    sum += message.role.size() + message.content.size() + message.reasoning.size();
    for (const ToolCall& call : message.calls) sum += call.name.size() + call.arguments.size();
    for (const std::string& tool : message.tools) sum += tool.size();
  }
  return sum;
}

// Multiples of the golden ratio spread evenly, and unlike every Nth unit they fall in with no rhythm of the
// data.
bool Sample::is_wanted(std::uint64_t number) const {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return std::ldexp(static_cast<double>(number * kGoldenRatio), -64) <= share_;
}

bool Sample::wants_next() { return is_wanted(seen_++); }

void Sample::keep(Passage passage) {
  kept_bytes_ += passage.bytes();
  kept_.push_back({seen_ - 1, std::move(passage)});
  while (kept_bytes_ > 2 * bytes_ && kept_.size() > 2) {
    share_ /= 2;
    std::erase_if(kept_, [&](const Kept& kept) { return !is_wanted(kept.number); });
    kept_bytes_ = 0;
    for (const Kept& kept : kept_) kept_bytes_ += kept.passage.bytes();
  }
}

std::vector<Passage> Sample::take() {
  std::vector<Passage> passages;
  for (std::size_t i = 0; i < kept_.size(); ++i) {
    Passage& passage = passages.emplace_back(std::move(kept_[i].passage));
    passage.continues = passage.continues && i > 0 && kept_[i - 1].number + 1 == kept_[i].number;
  }
  return passages;
}

}  // namespace weigh
