// Chooses the fields of a codebook type's blocks, with the same result on every CPU. The values and their
// importance are as codec.h describes them.
#pragma once

#include <optional>

#include "base/codecs/codebook.h"
#include "base/codecs/families.h"

namespace weigh::codecs {

[[nodiscard]] bool encode_codebook(DType type, Input input, std::size_t count, std::byte* out);

// These two are the same in steps, for a caller that moves the values of a block while it is chosen.
// Gives a block with only its d, or nothing for a value that is NaN, infinite or too large.
std::optional<CodebookBlock> start_block(const Codebook& book, Input block_input);
// `input` starts at the stretch.
void choose_stretch(const Codebook& book, Input input, std::size_t stretch, CodebookBlock& block);

}  // namespace weigh::codecs
