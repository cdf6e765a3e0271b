// Counts, sizes and durations as people read and type them. GB is 10^9 bytes and GiB 2^30.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weigh {

std::string format_exact(std::uint64_t number);        // 16,381,470,720
std::string format_count(std::uint64_t count);         // 8.19B
std::string format_bytes(std::uint64_t bytes);         // 16.4 GB
std::string format_binary_bytes(std::uint64_t bytes);  // 15.3 GiB
std::string format_duration(double seconds);           // 3 min 20 s

// These throw a usage Error that shows what is accepted.
std::uint64_t parse_count(std::string_view text);   // 27B, 135M, 2.4T; a bare 27 is billions
std::uint64_t parse_tokens(std::string_view text);  // 8192, 32k = 32,768
std::uint64_t parse_size(std::string_view text);    // 4.2GB, 512MiB; 512M is binary; needs a unit
std::uint64_t parse_memory(std::string_view text);  // the same, but a bare 24 is GiB, as cards are sold

double parse_share(std::string_view text);      // 0.9 or 90%
double parse_bits(std::string_view text);       // 4.5 or 4.5bpw
double parse_bandwidth(std::string_view text);  // 90 or 90GB/s, in bytes a second

// Empty unless the text has the unit, as in 4.5bpw or 4-bit.
std::optional<double> bits_in(std::string_view text);

}  // namespace weigh
