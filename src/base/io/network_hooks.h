// How a caller follows and stops work that waits on the network.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/core/error.h"

namespace weigh {

// The way to a file failed, which says nothing about the file.
class NetworkError : public Error {
 public:
  explicit NetworkError(const std::string& message) : Error(ErrorKind::kInput, message) {}
};

// What has crossed the network.
struct Transfer {
  std::uint64_t requests = 0;  // redirects and retries included
  std::uint64_t bytes = 0;     // of response bodies
};

// Both are optional, run on the network's thread for as long as any file is open, and must not throw.
struct NetworkHooks {
  // Told why nothing will happen for a while, such as a rate limit that lifts in four minutes.
  std::function<void(const std::string& notice)> on_wait;
  // Asked ten times a second. Once true, whatever waits throws an Error of kind kCancelled.
  std::function<bool()> cancelled;
};

}  // namespace weigh
