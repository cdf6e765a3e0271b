// Each entry is a number whose digits, lowest first, choose a level for each of its values. The base is the
// number of levels: three for IQ1 and IQ2, whose entries have eight values, and eight for IQ3, with four.
#pragma once

#include <array>
#include <cstdint>

namespace weigh::codecs {

extern const std::array<std::uint16_t, 2048> kIq1Grid;
extern const std::array<std::uint16_t, 256> kIq2XxsGrid;
extern const std::array<std::uint16_t, 512> kIq2XsGrid;
extern const std::array<std::uint16_t, 1024> kIq2SGrid;
extern const std::array<std::uint16_t, 256> kIq3XxsGrid;
extern const std::array<std::uint16_t, 512> kIq3SGrid;

}  // namespace weigh::codecs
