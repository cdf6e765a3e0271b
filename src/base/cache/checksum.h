// XXH3, which tells damaged or changed bytes about as fast as they are read. It is no defence against
// forgery.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/io/byte_source.h"

namespace weigh {

class Checksum {
 public:
  Checksum();

  void add(std::span<const std::byte> bytes);
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }
  // All of it. `cancel` may be null.
  void add(const ByteSource& file, const std::atomic<bool>* cancel = nullptr);
  std::uint64_t value() const;
  std::string hex() const;

 private:
  std::shared_ptr<void> state_;
};

}  // namespace weigh
