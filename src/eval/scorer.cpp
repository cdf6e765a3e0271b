#include "eval/scorer.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cache/store.h"
#include "core/error.h"
#include "core/monitor.h"
#include "core/units.h"
#include "eval/statistics.h"
#include "runner/engine.h"
#include "runner/sketch.h"
#include "runner/texts.h"
#include "runner/windows.h"

namespace weigh {
namespace {

// As in llama-perplexity, the first half of a window is only context.
std::size_t first_scored(const Window& window) { return window.size() / 2; }

void write_sketch(EntryWriter& entry, const Sketch& sketch) {
  entry.append(engine::bytes_of(sketch.header));
  entry.append(engine::bytes_of_all(std::span(sketch.ids)));
  entry.append(engine::bytes_of_all(std::span(sketch.log_probabilities)));
}

Sketch read_sketch(EntryReader& entry, std::size_t vocabulary) {
  Sketch sketch;
  entry.read(std::span(&sketch.header, 1));
  if (sketch.header.count == 0 || sketch.header.count > vocabulary) entry.reject();
  sketch.ids.resize(sketch.header.threshold > 0 ? sketch.header.count : 0);
  sketch.log_probabilities.resize(sketch.header.count);
  entry.read(std::span(sketch.ids));
  entry.read(std::span(sketch.log_probabilities));
  if (std::ranges::any_of(sketch.ids,
                          [&](std::int32_t id) { return static_cast<std::size_t>(id) >= vocabulary; }))
    entry.reject();
  return sketch;
}

std::uint64_t scored_tokens(const Slice& slice) {
  const Window& window = slice.windows.front();
  return slice.windows.size() * (window.size() - 1 - first_scored(window));
}

bool holds_sketches(const std::filesystem::path& path, std::uint64_t count) {
  EntryReader entry(path);
  std::uint64_t offset = 0;
  for (Sketch sketch; count > 0 && entry.read_at(offset, sketch.header) && sketch.header.count > 0; --count)
    offset +=
        sizeof sketch.header +
        sketch.header.count * (sizeof(float) + (sketch.header.threshold > 0 ? sizeof(std::int32_t) : 0));
  return count == 0 && has_size(path, offset);
}

}  // namespace

Scorer::Scorer(Runnable baseline, std::span<const Corpus> texts, const ScoringOptions& options,
               Monitor monitor, std::vector<std::string>& warnings)
    : baseline_(std::move(baseline)),
      options_(options),
      monitor_(std::move(monitor)),
      context_(window_length(baseline_.architecture, options.context)) {
  Engine engine(monitor_, options_.threads);
  engine.load(baseline_, engine::Purpose::kVocabulary);
  vocabulary_ = engine.vocabulary();
  const std::uint64_t windows = std::max<std::uint64_t>(options_.tokens / context_ / texts.size(), 1);
  for (const Corpus& text : texts) {
    slices_.push_back(cut_into_windows(engine, text, context_, windows, warnings));
    keys_.push_back(make_key({baseline_.identity, engine.build(), key_of(slices_.back().windows),
                              options_.is_exact ? "exact" : "sampled"}));
  }
  if (std::ranges::any_of(slices_, [](const Slice& slice) { return slice.windows.size() == 1; }))
    warnings.emplace_back(
        "A slice of one window gives too narrow an interval. Use more --tokens, a longer text or a shorter "
        "--context.");
  if (tokens() < windows * context_ * texts.size() * 3 / 4)
    warnings.push_back(
        fmt::format("The texts fill only {} tokens. Add more with --text.", format_exact(tokens())));
}

std::uint64_t Scorer::tokens() const {
  std::uint64_t sum = 0;
  for (const Slice& slice : slices_) sum += slice.windows.size() * slice.windows.front().size();
  return sum;
}

void Scorer::advance(std::size_t slice, const Window& window) const {
  const std::vector<Window>& windows = slices_[slice].windows;
  monitor_.advance(Stage::kScoring, slice * windows.size() + (&window - windows.data()) + 1,
                   slices_.size() * windows.size());
}

std::filesystem::path Scorer::scores_path(std::size_t slice, const std::string& identity) const {
  return cache_path(kResultCache) / make_key({keys_[slice], identity});
}

void Scorer::run_baseline() {
  std::optional<Engine> engine;
  for (std::size_t s = 0; s < slices_.size(); ++s) {
    const std::filesystem::path path = cache_path(kBaselineCache) / keys_[s];
    const FileLock lock = lock_entry(path, monitor_);
    if (holds_sketches(path, scored_tokens(slices_[s]))) continue;
    if (!engine) {
      monitor_.announce(Stage::kScoring, "running the baseline, " + baseline_.label);
      engine.emplace(monitor_, options_.threads).load(baseline_, engine::Purpose::kScore, context_);
      has_run_baseline_ = true;
    }
    EntryWriter entry(path);
    for (const Window& window : slices_[s].windows) {
      sketch_window(*engine, baseline_, window, first_scored(window), options_.is_exact,
                    [&](Sketch&& sketch) { write_sketch(entry, sketch); });
      advance(s, window);
    }
    entry.commit();
  }
}

bool Scorer::has_scores(std::size_t slice, const std::string& identity) const {
  return has_size(scores_path(slice, identity), scored_tokens(slices_[slice]) * sizeof(TokenScore));
}

void Scorer::run_candidate(const Runnable& candidate) {
  run_baseline();
  monitor_.announce(Stage::kScoring, "running " + candidate.label);
  Engine engine(monitor_, options_.threads);
  engine.load(candidate, engine::Purpose::kScore, context_);
  if (engine.vocabulary() != vocabulary_) {
    fail(
        "{} has {} tokens and the baseline {}, so their predictions cannot be compared. Use the model that "
        "it was made from.",
        candidate.label, format_exact(engine.vocabulary()), format_exact(vocabulary_));
  }
  for (std::size_t s = 0; s < slices_.size(); ++s) {
    if (has_scores(s, candidate.identity)) continue;
    EntryReader sketches(cache_path(kBaselineCache) / keys_[s]);
    EntryWriter entry(scores_path(s, candidate.identity));
    for (const Window& window : slices_[s].windows) {
      const std::vector<TokenScore> scores = score_window(engine, candidate, window, first_scored(window),
                                                          [&] { return read_sketch(sketches, vocabulary_); });
      entry.append(engine::bytes_of_all(std::span(scores)));
      advance(s, window);
    }
    entry.commit();
  }
}

std::vector<SliceScores> Scorer::score(const Runnable& candidate) {
  for (std::size_t s = 0; s < slices_.size(); ++s) {
    if (!has_scores(s, candidate.identity)) run_candidate(candidate);
  }
  std::vector<SliceScores> results(slices_.size());
  for (std::size_t s = 0; s < slices_.size(); ++s) {
    EntryReader entry(scores_path(s, candidate.identity));
    for (const Window& window : slices_[s].windows) {
      std::vector<TokenScore> scores(window.size() - 1 - first_scored(window));
      entry.read(std::span(scores));
      results[s].add_window(scores, slices_[s].windows.size() == 1);
    }
  }
  return results;
}

}  // namespace weigh
