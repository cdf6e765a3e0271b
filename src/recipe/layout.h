// The tensors of a model's GGUF form, before any type is chosen. One layout serves every target.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/model.h"
#include "model/view.h"

namespace weigh {

struct OutputTensor {
  std::string name;
  std::int32_t layer = kNoLayer;
  View view;
  std::optional<DType> fixed_type;  // for those that are never quantized
  // The scale and bias of the norm that feeds this matrix, as indices into Layout::tensors. They tell which
  // of its inputs are large without running the model.
  std::vector<std::size_t> input_norm;
};

struct DroppedTensor {
  std::string name;
  std::string reason;
};

// Every weight is in some tensor's view, or among the dropped.
struct Layout {
  std::string architecture;           // llama.cpp's name
  std::vector<OutputTensor> tensors;  // by layer, then by name, as llama-quantize orders them
  std::vector<DroppedTensor> dropped;
  std::vector<std::string> warnings;
};

// Throws for whatever would make an unloadable file: an unknown family, or a tensor that is unknown,
// missing or of the wrong shape.
Layout gguf_layout(const Model& model);

}  // namespace weigh
