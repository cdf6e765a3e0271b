// Adds an adapter's changes to rows that have been read.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "read/model/model.h"
#include "read/model/view.h"

namespace weigh {

// The piece's weight has an update, and `rows` holds the piece without it.
void apply_update(const Model& model, const Piece& piece, std::span<float> rows);

// The stored tensors which that reads.
std::vector<std::uint32_t> update_tensors(const Weight& weight, const Piece& piece);

}  // namespace weigh
