// The one exception that the library throws. Its message gives the cause, then the next step.
#pragma once

#include <fmt/core.h>
#include <fmt/format.h>

#include <atomic>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace weigh {

enum class ErrorKind : std::uint8_t {
  kUsage,       // the request itself is wrong
  kInput,       // bad or unreachable input, or output that cannot be written
  kCancelled,   // the caller asked to stop
  kAnswerIsNo,  // the request is sound, but nothing meets it
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message);
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// `cancel` may be null.
inline void throw_if_cancelled(const std::atomic<bool>* cancel) {
  if (cancel != nullptr && *cancel) throw Error(ErrorKind::kCancelled, "interrupted.");
}

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::kInput, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::kUsage, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace weigh
