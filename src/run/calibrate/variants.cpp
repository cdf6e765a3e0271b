#include "run/calibrate/variants.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "base/cache/store.h"
#include "run/runner/short_model.h"
#include "run/runner/sketch.h"
#include "run/runner/walk.h"
#include "run/runner/windows.h"
#include "write/rounding/predicted_error.h"

namespace weigh {
namespace {

// The variants' streams follow it.
constexpr std::size_t kUnchanged = 0;

double relative_distance(std::span<const float> a, std::span<const float> b, std::size_t width) {
  double sum = 0;
  for (std::size_t start = kFirstProbed * width; start < a.size(); start += width) {
    const std::span<const float> row = a.subspan(start, width);
    sum += weighted_distance(row, b.subspan(start, width), {}) / (weighted_distance(row, {}, {}) + 1e-30);
  }
  return sum * static_cast<double>(width) / static_cast<double>(a.size() - kFirstProbed * width);
}

class VariantWalk {
 public:
  VariantWalk(const ProbedModel& subject, const VariantsRequest& request, const Monitor& monitor)
      : subject_(subject),
        request_(request),
        monitor_(monitor),
        engine_(monitor, request.threads, /*yields=*/true),
        walk_(engine_, subject.runnable, inputs_of(request.text.windows),
              {fmt::format("{} {} {} {}", key_of(request.variants), subject.importance.fingerprint(),
                           request.text.is_whole, request.local_tokens),
               engine::Purpose::kReplace, Stage::kProbing,
               std::ranges::max(request.text.windows, {}, &Window::size).size()},
              monitor),
        outcomes_(request.variants.size()) {
    for (const Variant& variant : request.variants) first_steps_.push_back(first_step_of(variant));
  }

  std::vector<VariantOutcome> run() {
    for (std::size_t step = 0; step < walk_.step(); ++step) {
      if (!open_entry(effects_path(step))) walk_.start_over();
    }
    const std::uint64_t total = runs_before(walk_.slices().size());
    for (std::uint64_t done = runs_before(walk_.step()); !walk_.is_done();) {
      walk_.enter();
      run_unchanged();
      SliceWeights weights(subject_, walk_, monitor_);
      monitor_.advance(Stage::kProbing, ++done, total);
      std::vector<double> effects(outcomes_.size());
      for (std::size_t i = 0; i < outcomes_.size(); ++i) {
        if (first_steps_[i] > walk_.step()) continue;
        effects[i] = run_variant(i, weights);
        monitor_.advance(Stage::kProbing, ++done, total);
      }
      write_entry(effects_path(walk_.step()), engine::bytes_of_all(std::span(effects)));
      walk_.leave(static_cast<double>(done) / static_cast<double>(total));
    }
    for (std::size_t step = 0; step < walk_.slices().size() && !walk_.is_whole(); ++step) {
      EntryReader effects(effects_path(step));
      for (VariantOutcome& outcome : outcomes_)
        effects.read(std::span(&outcome.local_effects.emplace_back(), 1));
    }
    return std::move(outcomes_);
  }

 private:
  std::filesystem::path effects_path(std::size_t step) const {
    return walk_.folder() / fmt::format("effects-{}", step);
  }

  std::size_t first_step_of(const Variant& variant) const {
    const std::vector<LayerRange>& slices = walk_.slices();
    std::size_t first = slices.size() - 1;
    for (const auto& [tensor, rounding] : variant) {
      if (tensor->name == kEmbeddingName) return 0;
      while (first > 0 && tensor->layer != kNoLayer && std::cmp_less(tensor->layer, slices[first].first))
        --first;
    }
    return first;
  }

  std::uint64_t runs_before(std::size_t step) const {
    std::uint64_t runs = step;
    for (const std::size_t first : first_steps_) runs += step - std::min(step, first);
    return runs;
  }

  void run_unchanged() {
    const std::size_t local_values = request_.local_tokens * subject_.runnable.architecture.hidden;
    local_input_ = walk_.read(kUnchanged, 0);
    local_input_.resize(std::min(local_input_.size(), local_values));
    if (!local_input_.empty()) local_output_ = walk_.advance(local_input_);
    for (std::size_t w = 0; w < request_.text.windows.size(); ++w) {
      const Walk::States states = walk_.read(kUnchanged, w);
      if (!walk_.is_last()) {
        walk_.save(kUnchanged, w, walk_.advance(states));
        continue;
      }
      walk_.predict(w, states, request_.text.first_scored(w),
                    sketcher(engine_, subject_.runnable, request_.text.windows[w], /*is_exact=*/false,
                             [&](Sketch&& sketch) { sketches_.push_back(std::move(sketch)); }));
    }
  }

  Walk::States input_of(std::size_t index, std::size_t window) const {
    return states_of(subject_, request_.variants[index], walk_,
                     first_steps_[index] == walk_.step() ? kUnchanged : index + 1, window);
  }

  // Gives its local effect.
  double run_variant(std::size_t index, SliceWeights& weights) {
    weights.become(request_.variants[index]);
    std::vector<TokenScore> scores;
    std::size_t next = 0;
    for (std::size_t w = 0; w < request_.text.windows.size(); ++w) {
      if (walk_.is_last()) {
        walk_.predict(w, input_of(index, w), request_.text.first_scored(w),
                      scorer_of(
                          engine_, subject_.runnable, request_.text.windows[w],
                          [&] { return sketches_[next++]; }, scores));
      } else {
        walk_.save(index + 1, w, walk_.advance(input_of(index, w)));
      }
    }
    for (const TokenScore& score : scores)
      outcomes_[index].divergence += score.divergence / static_cast<double>(scores.size());
    if (local_input_.empty() || std::ranges::all_of(weights.in_place(), [](const auto& entry) {
          return entry.first->layer == kNoLayer;
        }))
      return 0;
    return relative_distance(local_output_, walk_.advance(local_input_),
                             subject_.runnable.architecture.hidden);
  }

  const ProbedModel& subject_;
  const VariantsRequest& request_;
  const Monitor& monitor_;
  Engine engine_;
  Walk walk_;
  std::vector<VariantOutcome> outcomes_;
  std::vector<std::size_t> first_steps_;
  Walk::States local_input_;  // these two are of the unchanged model
  Walk::States local_output_;
  std::vector<Sketch> sketches_;
};

}  // namespace

std::vector<VariantOutcome> measure_variants(const ProbedModel& subject, const VariantsRequest& request,
                                             const Monitor& monitor) {
  return VariantWalk(subject, request, monitor).run();
}

}  // namespace weigh
