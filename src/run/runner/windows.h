// Turns the logits that the engine gives for a window into sketches or scores.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "run/runner/engine.h"
#include "run/runner/sketch.h"
#include "run/runner/texts.h"

namespace weigh {

// What is run of each window: its last token is only ever predicted.
std::vector<Window> inputs_of(std::span<const Window> windows);

// These throw, naming `model`, if it gives NaN. Results come and go in the order of the positions. All
// arguments must outlive the result.
Engine::OnLogits sketcher(const Engine& engine, const Runnable& model, const Window& window, bool is_exact,
                          std::function<void(Sketch&&)> keep);
Engine::OnLogits scorer_of(const Engine& engine, const Runnable& model, const Window& window,
                           std::function<Sketch()> next_sketch, std::vector<TokenScore>& scores);

}  // namespace weigh
