#include "base/core/sizes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/core/error.h"

namespace weigh {

std::uint64_t checked_add(std::uint64_t a, std::uint64_t b) {
  std::uint64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    fail("a size overflows 64 bits ({} + {}). Check the numbers given and that the file is intact.", a, b);
  }
  return sum;
}

std::uint64_t checked_mul(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail("a size overflows 64 bits ({} x {}). Check the numbers given and that the file is intact.", a, b);
  }
  return product;
}

std::uint64_t element_count(const Shape& shape) { return checked_mul(row_count(shape), row_length(shape)); }

std::uint64_t row_count(const Shape& shape) {
  std::uint64_t rows = 1;
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) rows = checked_mul(rows, shape[axis]);
  return rows;
}

std::string format_shape(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace weigh
