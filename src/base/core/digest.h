// Cryptographic hashes.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weigh {

class Digest {
 public:
  // `algorithm` is OpenSSL's name: "SHA256", "SHA1".
  explicit Digest(const char* algorithm);

  void add(std::span<const std::byte> bytes);
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }
  // Ends the hash.
  std::string hex();

 private:
  std::shared_ptr<void> context_;
};

// Empty for text that is not base 64.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace weigh
