// Gives a weight's rows as floats, whatever its encoding. Safe to call concurrently.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "read/model/model.h"
#include "read/model/view.h"

namespace weigh {

// Throws unless read_rows can decode the weight.
void require_readable(const Model& model, const Weight& weight);

// True if each call of read_rows has a high fixed cost, so that it should be asked for many rows.
bool is_costly_to_start(const Model& model, const Weight& weight);

// `out` holds exactly the piece's rows.
void read_rows(const Model& model, const Piece& piece, std::span<float> out);

// The stored tensors that read_rows needs for `piece` beside the weight's own: scales, and an adapter's.
std::vector<std::uint32_t> side_tensors(const Model& model, const Piece& piece);

// Starts fetching what read_rows will need for `piece`, and returns its size.
std::uint64_t prefetch_rows(const Model& model, const Piece& piece, std::vector<Lease>& leases);

}  // namespace weigh
