// Another program, started without a shell, and ended when this is dropped.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/io/descriptor.h"

namespace weigh {

class Process {
 public:
  // `command` starts with a path, or a name on PATH. With a `log`, both its output streams go to that file;
  // otherwise its standard output is for read(), and it shares our standard error. Throws if it cannot start.
  explicit Process(const std::vector<std::string>& command, const std::filesystem::path& log = {});
  // Runs `work` in a copy of this process, which keeps none of its open files or signal handlers. `work` is
  // given the other end of read() and write().
  explicit Process(const std::function<void(int channel)>& work);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // These two return false once the program has closed its end.
  bool write(std::span<const std::byte> bytes) const;
  // Throws a kCancelled Error soon after `cancel` is set.
  bool read(std::span<std::byte> out, const std::atomic<bool>* cancel = nullptr) const;
  std::string read_to_end() const;

  bool has_ended();
  // Waits for the end, and gives it in words: "exit status 1", "signal 9 (Killed)". Empty for success.
  std::string wait();

 private:
  // Gives the other end.
  Descriptor open_channel(const std::string& name);

  int id_ = 0;
  std::optional<int> status_;
  Descriptor channel_;
};

// The first `name` on PATH that may be run; empty if there is none.
std::filesystem::path find_program(const std::string& name);

}  // namespace weigh
