// Ownership of an open file, and the system's words for a failure.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <system_error>
#include <utility>

namespace weigh {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// These return 0 or an errno, which is ENODATA for a file that ends too soon.
int read_fully(int descriptor, std::uint64_t offset, std::span<std::byte> out);
int write_fully(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes);

inline std::string errno_text(int code) { return std::generic_category().message(code); }

}  // namespace weigh
