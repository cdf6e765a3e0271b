// One unit of a data set, and an even sample of any number of them in bounded memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weigh {

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // JSON
};

struct ChatMessage {
  std::string role;
  std::string content;
  std::string reasoning;
  std::vector<ToolCall> calls;
  std::string call_id;  // with `tool_name`, what a tool's result answers
  std::string tool_name;
  std::vector<std::string> tools;  // on a chat's first message: the JSON of each function that is offered
};

// A text or a chat.
struct Passage {
  std::string text;
  std::vector<ChatMessage> chat;
  bool continues = false;  // the passage before it, in one long text

  std::uint64_t bytes() const;
};

// Keeps everything while that fits, and then at least about `bytes`. The same input gives the same sample.
class Sample {
 public:
  explicit Sample(std::uint64_t bytes) : bytes_(bytes) {}

  // Moves on to the next unit. True if it should be given to keep().
  bool wants_next();
  void keep(Passage passage);

  // Of the units so far.
  double share() const { return share_; }
  // In their order.
  std::vector<Passage> take();

 private:
  struct Kept {
    std::uint64_t number;
    Passage passage;
  };

  bool is_wanted(std::uint64_t number) const;

  std::uint64_t bytes_;
  std::uint64_t seen_ = 0;
  double share_ = 1;
  std::uint64_t kept_bytes_ = 0;
  std::vector<Kept> kept_;
};

}  // namespace weigh
