// How families order their layers, where neither config.json nor GGUF's keys spell it out.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "core/text.h"
#include "model/architecture.h"

namespace weigh {

inline bool attends(Mixer mixer) { return mixer < Mixer::kRecurrent; }

// True for the last layer of each period, and for every layer when there is no period.
inline bool closes_period(std::uint64_t layer, std::uint64_t period) {
  return period == 0 || (layer + 1) % period == 0;
}

inline constexpr std::uint64_t kAlwaysSlides = UINT64_MAX;

inline Mixer mixer_in_period(std::uint64_t layer, std::uint64_t period) {
  return closes_period(layer, period) ? Mixer::kFull : Mixer::kSliding;
}

// Of a model with a window, how many layers pass from one full layer to the next. `name` is a model_type or
// a GGUF architecture.
inline std::optional<std::uint64_t> usual_window_period(std::string_view name) {
  // clang-format off
  constexpr auto kPeriods = std::to_array<std::pair<std::string_view, std::uint64_t>>({
      {"gemma2", 2}, {"gpt-oss", 2}, {"cohere2", 4}, {"olmo2", 4}, {"olmo3", 4}, {"exaone4", 4},
      {"gemma3n", 5}, {"gemma3n_text", 5}, {"gemma3", 6},
      {"mistral", kAlwaysSlides}, {"mixtral", kAlwaysSlides}, {"ministral", kAlwaysSlides}, {"phi3", kAlwaysSlides},
      {"phimoe", kAlwaysSlides}, {"qwen3_moe", kAlwaysSlides}, {"starcoder2", kAlwaysSlides}});
  // clang-format on
  const auto* found = std::ranges::find(kPeriods, name, [](const auto& entry) { return entry.first; });
  return found == kPeriods.end() ? std::nullopt : std::optional(found->second);
}

inline bool is_encoder_name(std::string_view name) {
  return contains(name, "bert") || name.starts_with("t5") || name == "mpnet" || name == "electra" ||
         name == "clip" || name == "gemma-embedding";
}

inline bool is_all_recurrent(std::string_view name) {
  return name.starts_with("mamba") || name == "falcon_mamba" || name.starts_with("rwkv") || name == "arwkv7";
}

}  // namespace weigh
