// Writes fitted rows into the tensors that stored_parts lists for their encoding.
#pragma once

#include <cstdint>
#include <span>

#include "base/codecs/lattice.h"
#include "base/io/output_file.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"

namespace weigh {

struct PackedPlace {
  const OutputFile& file;
  std::span<const std::uint64_t> offsets;  // of each part
  std::uint64_t height = 0;                // of the whole weight
  std::uint64_t width = 0;
  std::uint64_t first_row = 0;
  GlobalScales global_scales;
};

// Parts that hold no values are written with the first row.
void write_packed(const Encoding& encoding, const Lattice& rows, const PackedPlace& place);

}  // namespace weigh
