// Reads parts of one stored tensor as they are, with no regard to what they mean.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "read/formats/checkpoint.h"

namespace weigh {

// Empty if read_values can decode the tensor; else what it is, such as "compressed".
std::string obstacle_to_reading(const Checkpoint& checkpoint, const StoredTensor& tensor);

void read_bytes(const Checkpoint& checkpoint, const StoredTensor& tensor, std::uint64_t offset,
                std::span<std::byte> out);

// The values from number `first` on, which starts a block. Small integers become the floats that they equal.
void read_values(const Checkpoint& checkpoint, const StoredTensor& tensor, std::uint64_t first,
                 std::span<float> out);
std::vector<float> read_values(const Checkpoint& checkpoint, const StoredTensor& tensor, std::uint64_t first,
                               std::uint64_t count);
std::vector<float> read_all_values(const Checkpoint& checkpoint, const StoredTensor& tensor);

}  // namespace weigh
