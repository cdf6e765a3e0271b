// Runs the loaded model over one window. Each position from `first` to the last but one is scored.
#pragma once

#include <functional>
#include <vector>

#include "runner/engine.h"
#include "runner/sketch.h"
#include "runner/texts.h"

namespace weigh {

// These throw, naming `model`, if it gives NaN. Sketches come and go in the order of the positions.
void sketch_window(Engine& engine, const Runnable& model, const Window& window, std::size_t first,
                   bool is_exact, const std::function<void(Sketch&&)>& keep);
std::vector<TokenScore> score_window(Engine& engine, const Runnable& model, const Window& window,
                                     std::size_t first, const std::function<Sketch()>& next_sketch);

}  // namespace weigh
