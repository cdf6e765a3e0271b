// The engine's end of the protocol.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "protocol.h"

namespace weigh::engine {

class Channel {
 public:
  // Whatever a library prints goes to standard error from here on.
  Channel() : output_(::fdopen(::dup(STDOUT_FILENO), "w")) { ::dup2(STDERR_FILENO, STDOUT_FILENO); }

  void send(Message message, std::initializer_list<std::string_view> parts) const {
    Frame frame{static_cast<std::uint64_t>(message), 0};
    for (const std::string_view part : parts) frame.bytes += part.size();
    std::fwrite(&frame, sizeof frame, 1, output_);
    for (const std::string_view part : parts) std::fwrite(part.data(), 1, part.size(), output_);
    if (std::fflush(output_) != 0) std::_Exit(1);
  }

  // Empty once weigh has hung up.
  static std::optional<Message> receive(std::string& bytes) {
    Frame frame{};
    if (std::fread(&frame, sizeof frame, 1, stdin) != 1) return std::nullopt;
    bytes.resize(frame.bytes);
    if (std::fread(bytes.data(), 1, bytes.size(), stdin) != bytes.size()) return std::nullopt;
    return static_cast<Message>(frame.message);
  }

 private:
  std::FILE* output_;
};

}  // namespace weigh::engine
