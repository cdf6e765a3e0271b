#include "integer_product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#define WEIGH_AVX2 __attribute__((target("avx2,fma"), flatten))
#define WEIGH_VNNI __attribute__((target("avx2,fma,avx512f,avx512vnni"), flatten))
#else
#define WEIGH_AVX2
#define WEIGH_VNNI
#endif

namespace weigh::engine::packed {
namespace {

constexpr std::int64_t kBlockValues = 512;
constexpr std::int64_t kBlockEntries = 1 + kBlockValues / 2;
constexpr float kBlockLength = 32000;
// A block of so many columns stays in a core's own cache.
constexpr std::int64_t kNearColumns = 256;
// Threads take turns with so many rows.
constexpr std::int64_t kTurnRows = 96;

// Not finite if a value is not, and so neither are the products.
float scale_for(float squares) { return std::sqrt(squares + 1e-30F) / kBlockLength; }

Entry pair_of(float first, float second) {
  // Adding it leaves the nearest integer in a float's lowest bits.
  constexpr float kShift = 0x1.8p23F;
  return (std::bit_cast<Entry>(first + kShift) & 0xFFFF) | std::bit_cast<Entry>(second + kShift) << 16;
}

// The rows from `top` on, for the columns from `left` to `right`, and the block that starts at that entry.
struct Strip {
  std::int64_t top;
  std::int64_t left;
  std::int64_t right;
  std::int64_t start;
};

#ifdef __x86_64__
// The sums of so many rows with two vectors of columns stay in registers.
struct Avx2 {
  static constexpr std::int64_t kRows = 6;
  using Integers = std::int32_t __attribute__((vector_size(32)));
  using Floats = float __attribute__((vector_size(32)));

  WEIGH_AVX2 static void add_products(Integers* sums, const Integers& first, const Integers& second,
                                      Entry pair) {
    const __m256i factor = _mm256_set1_epi32(static_cast<int>(pair));
    auto left = Integers(_mm256_madd_epi16(__m256i(first), factor));
    auto right = Integers(_mm256_madd_epi16(__m256i(second), factor));
    // These fix the order in which Zen 3 is fastest. Compilers would run out of registers with their own.
    asm volatile("" : "+x"(left), "+x"(right));
    left += sums[0];
    right += sums[1];
    asm volatile("" : "+x"(left), "+x"(right));
    sums[0] = left;
    sums[1] = right;
  }
};

struct Vnni {
  static constexpr std::int64_t kRows = 12;
  using Integers = std::int32_t __attribute__((vector_size(64)));
  using Floats = float __attribute__((vector_size(64)));

  WEIGH_VNNI static void add_products(Integers* sums, const Integers& first, const Integers& second,
                                      Entry pair) {
    const __m512i factor = _mm512_set1_epi32(static_cast<int>(pair));
    sums[0] = Integers(_mm512_dpwssd_epi32(__m512i(sums[0]), __m512i(first), factor));
    sums[1] = Integers(_mm512_dpwssd_epi32(__m512i(sums[1]), __m512i(second), factor));
  }
};

// One block of a tile's rows, side by side, times two vectors of columns. They are `to_second` entries apart.
template <typename Cpu>
[[gnu::always_inline]] inline void multiply_block(std::span<const Entry> near, const Entry* columns,
                                                  std::int64_t to_second, typename Cpu::Floats* tile) {
  using Integers = Cpu::Integers;
  using Floats = Cpu::Floats;
  Integers sums[2 * Cpu::kRows];
#pragma GCC unroll 24
  for (std::int64_t i = 0; i < 2 * Cpu::kRows; ++i) sums[i] = Integers{};
  const Entry* const scales = columns;
  const Entry* const end = near.data() + near.size();
  for (const Entry* pairs = near.data() + Cpu::kRows; pairs != end; pairs += Cpu::kRows) {
    columns += kPanelLines;
    Integers first;
    Integers second;
    std::memcpy(&first, columns, sizeof first);
    std::memcpy(&second, columns + to_second, sizeof second);
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < Cpu::kRows; ++i) Cpu::add_products(&sums[2 * i], first, second, pairs[i]);
  }
#pragma GCC unroll 24
  for (std::int64_t i = 0; i < 2 * Cpu::kRows; ++i) {
    Floats scale;
    std::memcpy(&scale, scales + i % 2 * to_second, sizeof scale);
    tile[i] = __builtin_convertvector(sums[i], Floats) * scale * std::bit_cast<float>(near[i / 2]);
  }
}

template <typename Cpu>
[[gnu::always_inline]] inline void multiply_tile(const Product& product, const Strip& strip,
                                                 std::int64_t left, std::span<const Entry> near) {
  using Floats = Cpu::Floats;
  constexpr std::int64_t kLanes = sizeof(Floats) / sizeof(float);
  const std::span rows = product.rows.subspan(
      strip.top, std::min<std::int64_t>(Cpu::kRows, std::ssize(product.rows) - strip.top));
  const std::int64_t width = std::min(2 * kLanes, product.columns - left);
  for (const Row& row : rows) {
    __builtin_prefetch(row.sums + left);
    __builtin_prefetch(row.sums + left + width - 1);
  }
  Floats tile[2 * Cpu::kRows];
  multiply_block<Cpu>(near, product.panels + left * product.entries + strip.start * kPanelLines,
                      kLanes < kPanelLines ? kLanes : product.entries * kPanelLines, tile);
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    for (std::int64_t at = 0; at < width; at += kLanes) {
      const auto store = [&](std::size_t bytes) __attribute__((always_inline)) {
        Floats total{};
        if (product.is_added || strip.start > 0) std::memcpy(&total, rows[row].sums + left + at, bytes);
        total += tile[2 * row + at / kLanes];
        std::memcpy(rows[row].sums + left + at, &total, bytes);
      };
      at + kLanes <= width ? store(sizeof(Floats)) : store((width - at) * sizeof(float));
    }
  }
}

template <typename Cpu>
[[gnu::always_inline]] inline void multiply_turn(const Product& product, Strip strip) {
  const std::int64_t count = std::min(kBlockEntries, product.entries - strip.start);
  const std::int64_t end = std::min<std::int64_t>(std::ssize(product.rows), strip.top + kTurnRows);
  Entry near[kBlockEntries * Cpu::kRows];
  for (; strip.top < end; strip.top += Cpu::kRows) {
    const std::int64_t right = std::min(strip.right, product.diagonal + strip.top + Cpu::kRows);
    const Entry* lines[Cpu::kRows];
    for (std::int64_t i = 0; i < Cpu::kRows; ++i)
      lines[i] = product.rows[std::min(strip.top + i, end - 1)].line + strip.start * product.step;
    for (std::int64_t at = 0, step = product.step; at < count; ++at) {
      for (std::int64_t i = 0; i < Cpu::kRows; ++i) near[at * Cpu::kRows + i] = lines[i][at * step];
    }
    for (std::int64_t left = strip.left; left < right;
         left += 2 * sizeof(typename Cpu::Integers) / sizeof(Entry))
      multiply_tile<Cpu>(product, strip, left, std::span(near).first(count * Cpu::kRows));
  }
}

WEIGH_AVX2 void multiply_with_avx2(const Product& product, const Strip& strip) {
  multiply_turn<Avx2>(product, strip);
}

WEIGH_VNNI void multiply_with_vnni(const Product& product, const Strip& strip) {
  multiply_turn<Vnni>(product, strip);
}
#endif

using Kernel = void (*)(const Product&, const Strip&);

Kernel best_kernel() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vnni")) return multiply_with_vnni;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return multiply_with_avx2;
#endif
  return nullptr;
}

}  // namespace

bool is_supported() { return best_kernel() != nullptr; }

std::int64_t entries_for(std::int64_t values) {
  return (values + 1) / 2 + (values + kBlockValues - 1) / kBlockValues;
}

std::int64_t panels_for(std::int64_t lines) { return (lines + 2 * kPanelLines - 1) / (2 * kPanelLines) * 2; }

WEIGH_AVX2 void narrow_line(std::span<const float> values, Entry* line) {
  constexpr std::size_t kLanes = 32;
  for (std::size_t start = 0; start < values.size(); start += kBlockValues, line += kBlockEntries) {
    const std::span block = values.subspan(start, std::min<std::size_t>(kBlockValues, values.size() - start));
    std::array<float, kLanes> squares{};
    std::size_t at = 0;
    for (; at + kLanes <= block.size(); at += kLanes) {
      for (std::size_t i = 0; i < kLanes; ++i) squares[i] += block[at + i] * block[at + i];
    }
    float sum = 0;
    for (const float value : block.subspan(at)) sum += value * value;
    for (const float square : squares) sum += square;
    const float scale = scale_for(sum);
    const float inverse = 1 / scale;
    line[0] = std::bit_cast<Entry>(scale);
    for (std::size_t i = 0; i < block.size() / 2; ++i)
      line[1 + i] = pair_of(block[2 * i] * inverse, block[2 * i + 1] * inverse);
    if (block.size() % 2 != 0) line[1 + block.size() / 2] = pair_of(block.back() * inverse, 0);
  }
}

WEIGH_AVX2 void narrow_columns(const float* rows, std::int64_t height, std::int64_t width, Entry* panels,
                               int thread, int threads) {
  constexpr std::int64_t kColumns = 8 * kPanelLines;
  const std::int64_t entries = entries_for(height);
  // A copy, since rows that are a power of two apart do not stay in the cache.
  std::vector<std::array<float, kColumns>> block(std::min(kBlockValues, height + 1));
  for (std::int64_t left = thread * kColumns; left < width; left += threads * kColumns) {
    const std::int64_t columns = std::min(kColumns, width - left);
    for (std::int64_t top = 0; top < height; top += kBlockValues) {
      const std::int64_t count = std::min(kBlockValues, height - top);
      std::array<float, kColumns> scales{};
      for (std::int64_t row = 0; row < count; ++row) {
        std::fill(std::copy_n(rows + (top + row) * width + left, columns, block[row].begin()),
                  block[row].end(), 0);
        for (std::int64_t i = 0; i < kColumns; ++i) scales[i] += block[row][i] * block[row][i];
      }
      if (count % 2 != 0) block[count] = {};
      std::ranges::transform(scales, scales.begin(), scale_for);
      for (std::int64_t first = 0; first < panels_for(columns) * kPanelLines; first += kPanelLines) {
        Entry* out = panels + (left + first) * entries + top / kBlockValues * kBlockEntries * kPanelLines;
        std::memcpy(out, &scales[first], kPanelLines * sizeof(Entry));
        std::array<float, kPanelLines> inverses{};
        for (std::int64_t i = 0; i < kPanelLines; ++i) inverses[i] = 1 / scales[first + i];
        for (std::int64_t row = 0; row < count; row += 2) {
          out += kPanelLines;
          for (std::int64_t i = 0; i < kPanelLines; ++i)
            out[i] = pair_of(block[row][first + i] * inverses[i], block[row + 1][first + i] * inverses[i]);
        }
      }
    }
  }
}

void Share::multiply(const Product& product) {
  static const Kernel kernel = best_kernel();
  std::vector<std::int64_t> tops;
  for (std::int64_t left = 0; left < product.columns; left += kNearColumns) {
    tops.clear();
    for (std::int64_t top = 0; top < std::ssize(product.rows); top += kTurnRows) {
      if (left < product.diagonal + top + kTurnRows && next_++ % threads_ == thread_) tops.push_back(top);
    }
    for (std::int64_t start = 0; start < product.entries; start += kBlockEntries) {
      for (const std::int64_t top : tops)
        kernel(product, {top, left, std::min(product.columns, left + kNearColumns), start});
    }
  }
}

}  // namespace weigh::engine::packed
