// A short hash that tells whether inputs changed between runs. It is no defence against forgery.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace weigh {

inline std::uint64_t extend_fingerprint(std::uint64_t fingerprint, std::string_view bytes) {
  constexpr std::uint64_t kOddMixer = 0x9e3779b97f4a7c15;
  return (fingerprint ^ fingerprint >> 29) * kOddMixer + std::hash<std::string_view>()(bytes);
}

inline std::uint64_t extend_fingerprint(std::uint64_t fingerprint, std::span<const std::byte> bytes) {
  return extend_fingerprint(fingerprint,
                            std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

}  // namespace weigh
