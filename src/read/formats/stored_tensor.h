// A tensor as a file's header describes it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/core/dtype.h"
#include "base/core/sizes.h"

namespace weigh {

enum class Format : std::uint8_t {
  kSafetensors,
  kGguf,
  kPytorch,
  kOnnx,
  kFormula,  // no files: the tensors are derived from architecture figures
};

std::string_view format_name(Format format);

// How a tensor's values lie in its file.
enum class Placement : std::uint8_t {
  kDense,    // row by row, in the bytes given
  kStrided,  // in the bytes given, in the order of Checkpoint::strides
  kAlias,    // a second name for another tensor's bytes, as a tied head is in a PyTorch file
  kOpaque,   // compressed or otherwise not to be read by offset
};

struct StoredTensor {
  std::string name;
  Shape shape;
  DType type = DType::kUnknown;
  std::uint32_t file = 0;    // index into Checkpoint::files
  std::uint64_t offset = 0;  // from the start of that file
  std::uint64_t bytes = 0;
  Placement placement = Placement::kDense;
};

// One that an output has no place for.
struct DroppedTensor {
  std::string name;
  std::string reason;
};

}  // namespace weigh
