// Numbers to and from the byte order that model files use.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace weigh {

static_assert(std::endian::native == std::endian::little, "weigh runs on little-endian machines only");

// `bytes` must hold sizeof(Number) bytes at `offset`.
template <typename Number>
Number load_number(std::string_view bytes, std::size_t offset = 0) {
  Number number;
  std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

template <typename Number>
void append_number(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// A 64-bit length, then the text.
inline void append_string(std::string& bytes, std::string_view text) {
  append_number<std::uint64_t>(bytes, text.size());
  bytes += text;
}

}  // namespace weigh
