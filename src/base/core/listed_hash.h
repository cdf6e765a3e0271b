// The hash that the Hub lists for a file: the SHA-256 of a large one, or the id that git gives a small one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace weigh {

bool is_sha256(std::string_view text);
bool is_git_id(std::string_view text);

// Plain bytes, so that an unfinished one can be stored and continued.
class ListedHash {
 public:
  // Of the same kind as `expected`, for a file of `size` bytes.
  ListedHash(std::string_view expected, std::uint64_t size);

  void add(std::span<const std::byte> bytes);
  // Of what has been added so far.
  std::string hex() const;

 private:
  std::uint64_t is_git_id_;
  std::array<std::uint64_t, 16> context_{};
};

}  // namespace weigh
