#include "base/core/listed_hash.h"

// Only OpenSSL's older interface has a state that can be saved.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

namespace weigh {
namespace {

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

bool is_sha256(std::string_view text) { return is_hex(text, std::size_t{2} * SHA256_DIGEST_LENGTH); }

bool is_git_id(std::string_view text) { return is_hex(text, std::size_t{2} * SHA_DIGEST_LENGTH); }

ListedHash::ListedHash(std::string_view expected, std::uint64_t size)
    : is_git_id_(is_sha256(expected) ? 0 : 1) {
  static_assert(sizeof context_ >= sizeof(SHA256_CTX) && sizeof context_ >= sizeof(SHA_CTX));
  if (is_git_id_ == 0) {
    SHA256_Init(reinterpret_cast<SHA256_CTX*>(context_.data()));
    return;
  }
  SHA1_Init(reinterpret_cast<SHA_CTX*>(context_.data()));
  const std::string front = fmt::format("blob {}{}", size, '\0');
  add(std::as_bytes(std::span(front)));
}

void ListedHash::add(std::span<const std::byte> bytes) {
  if (is_git_id_ == 0) {
    SHA256_Update(reinterpret_cast<SHA256_CTX*>(context_.data()), bytes.data(), bytes.size());
  } else {
    SHA1_Update(reinterpret_cast<SHA_CTX*>(context_.data()), bytes.data(), bytes.size());
  }
}

std::string ListedHash::hex() const {
  auto ended = context_;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  if (is_git_id_ == 0) {
    SHA256_Final(hash.data(), reinterpret_cast<SHA256_CTX*>(ended.data()));
  } else {
    SHA1_Final(hash.data(), reinterpret_cast<SHA_CTX*>(ended.data()));
  }
  return fmt::format(
      "{:02x}",
      fmt::join(std::span(hash).first(is_git_id_ == 0 ? SHA256_DIGEST_LENGTH : SHA_DIGEST_LENGTH), ""));
}

}  // namespace weigh
