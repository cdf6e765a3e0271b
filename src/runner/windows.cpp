#include "runner/windows.h"

#include <tbb/parallel_for.h>

#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/error.h"
#include "runner/engine.h"
#include "runner/sketch.h"
#include "runner/texts.h"

namespace weigh {
namespace {

template <typename Value>
Value require_finite(std::optional<Value> value, const Runnable& model) {
  if (!value) fail("{} predicts NaN or infinity. Check it with `weigh check --data`.", model.label);
  return std::move(*value);
}

// The last token is only ever predicted.
std::span<const std::int32_t> inputs_of(const Window& window) {
  return std::span(window).first(window.size() - 1);
}

}  // namespace

void sketch_window(Engine& engine, const Runnable& model, const Window& window, std::size_t first,
                   bool is_exact, const std::function<void(Sketch&&)>& keep) {
  const std::size_t width = engine.vocabulary();
  engine.run(inputs_of(window), first, [&](std::size_t position, std::span<const float> rows) {
    std::vector<Sketch> sketches(rows.size() / width);
    tbb::parallel_for(std::size_t{0}, sketches.size(), [&](std::size_t i) {
      const std::int32_t next = window[position + i + 1];
      sketches[i] = require_finite(
          make_sketch(rows.subspan(i * width, width), next, is_exact, position + i + next), model);
    });
    for (Sketch& sketch : sketches) keep(std::move(sketch));
  });
}

std::vector<TokenScore> score_window(Engine& engine, const Runnable& model, const Window& window,
                                     std::size_t first, const std::function<Sketch()>& next_sketch) {
  const std::size_t width = engine.vocabulary();
  std::vector<TokenScore> scores(window.size() - 1 - first);
  engine.run(inputs_of(window), first, [&](std::size_t position, std::span<const float> rows) {
    std::vector<Sketch> sketches(rows.size() / width);
    std::ranges::generate(sketches, next_sketch);
    tbb::parallel_for(std::size_t{0}, sketches.size(), [&](std::size_t i) {
      scores.at(position + i - first) = require_finite(
          score_token(sketches[i], rows.subspan(i * width, width), window[position + i + 1]), model);
    });
  });
  return scores;
}

}  // namespace weigh
