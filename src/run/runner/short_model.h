// A slice of a GGUF's layers as a GGUF of its own, with the layers numbered from zero and no tokenizer.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/monitor.h"
#include "read/model/model.h"
#include "run/runner/engine.h"
#include "run/runner/slicing.h"

namespace weigh {

inline constexpr std::string_view kEmbeddingName = "token_embd.weight";
inline constexpr std::string_view kHeadName = "output.weight";

// Without its head it has a vocabulary of one, whose rows are zeros: what the head is multiplied by can
// still be observed. The embedding is there only as a tied head.
Runnable write_short_model(const Model& model, const Runnable& whole, LayerRange layers, bool with_head,
                           const std::filesystem::path& path, const Monitor& monitor);

// Empty for a tensor of another layer. Those outside the layers keep their names.
std::optional<std::string> name_in_slice(std::string_view name, LayerRange layers);
std::string name_in_whole(std::string_view name, LayerRange layers);

}  // namespace weigh
