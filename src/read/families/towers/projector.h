// A model's vision and audio towers in the form that llama.cpp loads beside it, and in mlx-vlm's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "read/formats/metadata.h"
#include "read/model/model.h"
#include "read/model/view.h"

namespace weigh {

struct ProjectorTensor {
  std::string name;
  View view;
  bool is_matrix = false;  // which may have 16 bits; llama.cpp needs the others in F32
};

struct Projector {
  Metadata keys;
  std::vector<ProjectorTensor> tensors;
  std::vector<std::string>
      unmet;  // each setting of the processor that llama.cpp cannot follow, and its value
};

// What a projector takes from the small files. Its size depends on neither.
struct ProjectorSettings {
  JsonNode processor;                      // of images
  std::optional<std::uint64_t> row_break;  // the id of Pixtral's "[IMG_BREAK]"
  JsonNode sound;                          // the feature extractor's
};

bool has_towers(const Model& model);
// True if weigh has a projector for this type of model.
bool knows_towers(const Config& config);

// Throws, with a phrase, if llama.cpp has no form for these towers or the weights do not fit the config.
Projector projector_of(const Model& model, const ProjectorSettings& settings);

// Of llama.cpp's compute buffer, for a projector with these keys.
std::uint64_t projector_buffer_bytes(const Metadata& keys);

// What llama.cpp has to be told, so that a picture takes as many tokens as the processor gives it.
struct PictureOptions {
  std::string flags;                    // each after a space
  std::uint64_t least_micro_batch = 0;  // where all of a picture's tokens see each other
};
PictureOptions picture_options(const Metadata& keys);

// The name by which transformers knows a tensor of a multimodal model.
std::string multimodal_name(const Config& config, bool with_towers, const std::string& stored);

// Empty for a model whose towers mlx-vlm is not known to load.
std::optional<ProjectorTensor> tower_weight_for_mlx(const Model& model, std::uint32_t index);
// The other way, for a model that MLX has stored.
std::optional<ProjectorTensor> tower_weight_from_mlx(const Model& model, std::uint32_t index);
// Its language model's layers lie right under "language_model".
bool has_bare_language_model(const Config& config);

}  // namespace weigh
