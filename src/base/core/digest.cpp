#include "base/core/digest.h"

#include <openssl/evp.h>

#include <array>

#include "base/core/error.h"

namespace weigh {

Digest::Digest(const char* algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(static_cast<EVP_MD_CTX*>(context_.get()),
                                     EVP_get_digestbyname(algorithm), nullptr) != 1) {
    fail("OpenSSL offers no {}. Check its configuration.", algorithm);
  }
}

void Digest::add(std::span<const std::byte> bytes) {
  EVP_DigestUpdate(static_cast<EVP_MD_CTX*>(context_.get()), bytes.data(), bytes.size());
}

std::string Digest::hex() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned length = 0;
  EVP_DigestFinal_ex(static_cast<EVP_MD_CTX*>(context_.get()), hash.data(), &length);
  std::string text;
  for (const unsigned char byte : std::span(hash).first(length)) text += fmt::format("{:02x}", byte);
  return text;
}

std::optional<std::string> decode_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int length =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  if (length < 3) return std::nullopt;
  // OpenSSL counts the padding too.
  return bytes.substr(0, length - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));
}

}  // namespace weigh
