#include "write/convert/packing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "base/codecs/codec.h"
#include "base/codecs/groups.h"
#include "base/codecs/lattice.h"
#include "base/core/dtype.h"
#include "base/core/error.h"
#include "plan/recipe/encoding.h"
#include "write/rounding/fitting.h"
#include "write/rounding/transposed.h"

namespace weigh {
namespace {

using Bytes = std::vector<std::uint8_t>;

// One stream of bits, lowest first. The codes are a multiple of eight.
Bytes bit_stream(std::span<const std::uint8_t> codes, unsigned bits) {
  Bytes bytes(codes.size() / 8 * bits + 8);
  const std::uint64_t pairs = 0x00FF00FF00FF00FF;
  const std::uint64_t quads = 0x0000FFFF0000FFFF;
  for (std::size_t i = 0; i < codes.size() / 8; ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &codes[8 * i], sizeof word);
    word = (word & pairs) | (word >> 8 & pairs) << bits;
    word = (word & quads) | (word >> 16 & quads) << 2 * bits;
    word = (word & UINT32_MAX) | word >> 32 << 4 * bits;
    std::memcpy(&bytes[i * bits], &word, sizeof word);
  }
  bytes.resize(bytes.size() - 8);
  return bytes;
}

// The values are ones that `type` holds.
Bytes as_type(DType type, std::span<const float> values) {
  Bytes bytes(stored_bytes(type, values.size()));
  if (!encode(type, values, std::as_writable_bytes(std::span(bytes))))
    fail("a scale is too large for {}. Add --dtype bf16.", dtype_name(type));
  return bytes;
}

// AWQ's kernels want each eight in this order.
Bytes in_awq_order(std::span<const std::uint8_t> codes) {
  Bytes ordered(codes.size());
  for (std::size_t i = 0; i < codes.size(); ++i) ordered[i] = codes[i / 8 * 8 + i % 4 * 2 + i % 8 / 4];
  return ordered;
}

// From a code among fp8_levels.
std::uint8_t fp8_byte(std::uint8_t code) { return code < 126 ? 0x80 + 126 - code : code - 126; }

class Packer {
 public:
  Packer(const Encoding& encoding, const Lattice& rows, const PackedPlace& place)
      : encoding_(encoding), rows_(rows), place_(place), count_(rows.codes.size() / place.width) {}

  void write_grouped() const {
    put_rows(0, bit_stream(rows_.codes, encoding_.bits));
    put_rows(1, as_type(encoding_.type, rows_.scales));
    if (encoding_.method == Method::kMlx) return put_rows(2, as_type(encoding_.type, rows_.offsets));
    put_once(2, std::array{place_.height, place_.width});
  }

  void write_fp8() const {
    Bytes bytes(rows_.codes.size());
    std::ranges::transform(rows_.codes, bytes.begin(), fp8_byte);
    put_rows(0, bytes);
    if (encoding_.method == Method::kFp8) return put_rows(1, as_type(encoding_.type, rows_.scales));
    const std::size_t across = place_.width / rows_.group;
    for (std::size_t row = 0; row < count_; row += rows_.group)
      put(1, (place_.first_row + row) / rows_.group * across * sizeof(float),
          std::span(rows_.scales).subspan(row * across, across));
  }

  void write_w8a8() const {
    Bytes bytes = rows_.codes;
    for (std::uint8_t& code : bytes) code ^= 0x80;
    put_rows(0, bytes);
    put_rows(1, as_type(encoding_.type, rows_.scales));
  }

  void write_nvfp4() const {
    Bytes codes = rows_.codes;
    for (std::uint8_t& code : codes) code = code < 8 ? 15 - code : code - 8;
    put_rows(0, bit_stream(codes, 4));
    const LevelFinder nearest(fp8_levels());
    Bytes scales;
    for (const float scale : rows_.scales)
      scales.push_back(fp8_byte(nearest(scale * place_.global_scales.weight)));
    put_rows(1, scales);
    put_once(2, std::array{place_.global_scales.weight});
    put_once(3, std::array{place_.global_scales.input});
  }

  void write_gptq_or_awq() const {
    const bool is_awq = encoding_.method == Method::kAwq;
    if (is_awq) {
      put_columns(0, bit_stream(in_awq_order(transposed<std::uint8_t>(rows_.codes, count_)), 4),
                  place_.width);
    } else {
      const Bytes stream = bit_stream(rows_.codes, encoding_.bits);
      std::vector<std::uint32_t> words(stream.size() / 4);
      std::memcpy(words.data(), stream.data(), stream.size());
      put_columns(0, transposed<std::uint32_t>(words, count_), words.size() / count_);
    }
    const std::size_t groups = place_.width / rows_.group;
    put_columns(1, as_type(DType::kF16, transposed<float>(rows_.scales, count_)), groups);
    // GPTQ stores its zero point less one.
    Bytes zeros(rows_.scales.size(), (1 << (encoding_.bits - 1)) - 1);
    for (std::size_t i = 0; is_awq && i < zeros.size(); ++i)
      zeros[i] = static_cast<std::uint8_t>(std::lround(-rows_.offsets[i] / rows_.scales[i]));
    put_columns(
        2, bit_stream(is_awq ? in_awq_order(transposed<std::uint8_t>(zeros, count_)) : zeros, encoding_.bits),
        groups);
    if (is_awq) return;
    std::vector<std::int32_t> column_groups(place_.width);
    for (std::size_t i = 0; i < column_groups.size(); ++i)
      column_groups[i] = static_cast<std::int32_t>(i / rows_.group);
    put_once(3, column_groups);
  }

  void write_nf4() const {
    Bytes bytes = bit_stream(rows_.codes, 4);
    for (std::uint8_t& pair : bytes) pair = static_cast<std::uint8_t>(pair << 4 | pair >> 4);
    put_rows(0, bytes);
    put_once(place_.offsets.size() - 2, nf4_levels());
    put_once(place_.offsets.size() - 1, quant_state_text({place_.height, place_.width}, encoding_));
    if (encoding_.method == Method::kNf4) return put_rows(1, rows_.scales);
    const LevelFinder nearest(nested_shares());
    Bytes shares;
    std::vector<float> largest;
    for (std::size_t start = 0; start < rows_.scales.size(); start += kNestedRun) {
      const auto run =
          std::span(rows_.scales).subspan(start, std::min(kNestedRun, rows_.scales.size() - start));
      largest.push_back(std::ranges::max(run));
      for (const float scale : run) shares.push_back(nearest(scale / largest.back()));
    }
    put_rows(1, shares);
    put(2, place_.first_row * place_.width / rows_.group / kNestedRun * sizeof(float), largest);
    put_once(3, nested_shares());
  }

 private:
  template <typename Items>
  void put(std::size_t part, std::uint64_t offset, const Items& items) const {
    place_.file.write(place_.offsets[part] + offset, std::as_bytes(std::span(items)));
  }
  template <typename Items>
  void put_once(std::size_t part, const Items& items) const {
    if (place_.first_row == 0) put(part, 0, items);
  }
  template <typename Items>
  void put_rows(std::size_t part, const Items& items) const {
    put(part, std::span(items).size_bytes() / count_ * place_.first_row, items);
  }
  // For a part of so many `lines`, each of which has something of every row.
  template <typename Items>
  void put_columns(std::size_t part, const Items& items, std::size_t lines) const {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(items));
    const std::size_t length = bytes.size() / lines;
    for (std::size_t line = 0; line < lines; ++line)
      put(part, (line * place_.height + place_.first_row) * length / count_,
          bytes.subspan(line * length, length));
  }

  const Encoding& encoding_;
  const Lattice& rows_;
  const PackedPlace& place_;
  std::size_t count_;
};

}  // namespace

void write_packed(const Encoding& encoding, const Lattice& rows, const PackedPlace& place) {
  const Packer packer(encoding, rows, place);
  switch (encoding.method) {
    case Method::kFp8:
    case Method::kFp8Block:
      return packer.write_fp8();
    case Method::kW8a8:
      return packer.write_w8a8();
    case Method::kNvfp4:
      return packer.write_nvfp4();
    case Method::kGptq:
    case Method::kAwq:
      return packer.write_gptq_or_awq();
    case Method::kNf4:
    case Method::kNestedNf4:
      return packer.write_nf4();
    default:
      return packer.write_grouped();
  }
}

}  // namespace weigh
