#include "run/runner/windows.h"

#include <tbb/parallel_for.h>

#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "run/runner/engine.h"
#include "run/runner/sketch.h"
#include "run/runner/texts.h"

namespace weigh {
namespace {

template <typename Value>
Value require_finite(std::optional<Value> value, const Runnable& model) {
  if (!value) fail("{} predicts NaN or infinity. Check it with `weigh check --data`.", model.label);
  return std::move(*value);
}

}  // namespace

std::vector<Window> inputs_of(std::span<const Window> windows) {
  std::vector<Window> inputs;
  for (const Window& window : windows) inputs.emplace_back(window.begin(), window.end() - 1);
  return inputs;
}

Engine::OnLogits sketcher(const Engine& engine, const Runnable& model, const Window& window, bool is_exact,
                          std::function<void(Sketch&&)> keep) {
  return [&, is_exact, keep = std::move(keep)](std::size_t position, std::span<const float> rows) {
    const std::size_t width = engine.vocabulary();
    std::vector<Sketch> sketches(rows.size() / width);
    tbb::parallel_for(std::size_t{0}, sketches.size(), [&](std::size_t i) {
      const std::int32_t next = window[position + i + 1];
      sketches[i] = require_finite(
          make_sketch(rows.subspan(i * width, width), next, is_exact, position + i + next), model);
    });
    for (Sketch& sketch : sketches) keep(std::move(sketch));
  };
}

Engine::OnLogits scorer_of(const Engine& engine, const Runnable& model, const Window& window,
                           std::function<Sketch()> next_sketch, std::vector<TokenScore>& scores) {
  return [&, next_sketch = std::move(next_sketch)](std::size_t position, std::span<const float> rows) {
    const std::size_t width = engine.vocabulary();
    std::vector<Sketch> sketches(rows.size() / width);
    std::ranges::generate(sketches, next_sketch);
    const std::size_t first = scores.size();
    scores.resize(first + sketches.size());
    tbb::parallel_for(std::size_t{0}, sketches.size(), [&](std::size_t i) {
      scores[first + i] = require_finite(
          score_token(sketches[i], rows.subspan(i * width, width), window[position + i + 1]), model);
    });
  };
}

}  // namespace weigh
