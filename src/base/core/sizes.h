// Arithmetic on sizes that come from files. Overflow throws an Error.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weigh {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = kKiB * 1024;
inline constexpr std::uint64_t kGiB = kMiB * 1024;

// Dimensions in PyTorch's order: the last is the row length. A scalar has none.
using Shape = std::vector<std::uint64_t>;

std::uint64_t checked_add(std::uint64_t a, std::uint64_t b);
std::uint64_t checked_mul(std::uint64_t a, std::uint64_t b);
std::uint64_t element_count(const Shape& shape);

// A tensor of any rank, seen as a matrix.
inline std::uint64_t row_length(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }
std::uint64_t row_count(const Shape& shape);

constexpr std::uint64_t ceil_div(std::uint64_t a, std::uint64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
inline std::uint64_t round_up(std::uint64_t a, std::uint64_t step) {
  return checked_mul(ceil_div(a, step), step);
}

// "[4096, 1024]"
std::string format_shape(const Shape& shape);

}  // namespace weigh
