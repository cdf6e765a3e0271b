// Text files as people save them: UTF-8, or UTF-16 with a byte-order mark, with any line ends, and perhaps in
// gzip.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

namespace weigh {

// Gives UTF-8 with plain line ends and no byte-order mark, and throws for anything but text.
class TextReader {
 public:
  // Of a pipe, it takes about `most_pipe_bytes`. A device is refused. `cancel` may be null.
  TextReader(std::string path, std::uint64_t most_pipe_bytes, const std::atomic<bool>* cancel = nullptr);
  TextReader(const TextReader&) = delete;
  TextReader& operator=(const TextReader&) = delete;
  ~TextReader();

  // The next piece, of some tens of KiB; empty at the end.
  std::string read();
  // Passes over about `bytes` of a plain file of UTF-8. False, with nothing done, for any other.
  bool skip(std::uint64_t bytes);
  // Whether a pipe had more than was taken.
  bool is_cut() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct UserText {
  std::string text;
  bool is_whole = true;
};

// Reads about `most_bytes` at most. A named pipe is refused, since its writer may never come.
UserText read_user_text(const std::string& path, std::uint64_t most_bytes);

}  // namespace weigh
