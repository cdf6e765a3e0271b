// The other scales and offsets that a lattice's groups could store.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/codecs/lattice.h"
#include "base/core/dtype.h"

namespace weigh {

struct Counts {
  float least = 0;
  float most = 0;
};

// Each is a whole number of its group's unit.
struct Leeway {
  Counts scales;
  Counts offsets;
  std::vector<float> scale_units;
  std::vector<float> offset_units;  // empty where an offset is a fixed multiple of its scale
};

// For positive scales that are stored as F16 or BF16, or more precisely.
Leeway float_leeway(const Lattice& lattice, bool has_free_offsets);

// For ggml's types of two to six bits that round each value by itself.
bool has_leeway(DType type);
// `lattice` is that of the blocks.
Leeway leeway_of(DType type, const Lattice& lattice, std::span<const std::byte> blocks);
// Stores scales and offsets that the leeway allows, and leaves the codes as they are.
void set_lines(DType type, const Lattice& lattice, std::span<std::byte> blocks);

}  // namespace weigh
