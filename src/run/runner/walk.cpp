#include "run/runner/walk.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/units.h"
#include "base/io/output_file.h"
#include "read/decode/stored.h"
#include "read/source/weights.h"
#include "run/runner/reference.h"
#include "run/runner/short_model.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

const StoredTensor* find_tensor(const Model& model, std::string_view name) {
  const auto found = std::ranges::find(model.checkpoint.tensors, name, &StoredTensor::name);
  return found == model.checkpoint.tensors.end() ? nullptr : &*found;
}

}  // namespace

// The walk looks the tokens up by itself.
std::string obstacle_to_walking(const Model& model) {
  if (std::string obstacle = obstacle_to_slicing(model.architecture); !obstacle.empty()) return obstacle;
  if (std::ranges::any_of(model.checkpoint.metadata.entries(),
                          [](const MetadataEntry& entry) { return entry.key.starts_with("prism."); }))
    return "llama.cpp rotates its hidden states";
  const StoredTensor* embedding = find_tensor(model, kEmbeddingName);
  if (embedding == nullptr ||
      embedding->shape != Shape{model.architecture.vocabulary, model.architecture.hidden})
    return "its embedding does not have the shape that its keys give";
  const std::string unreadable = obstacle_to_reading(model.checkpoint, *embedding);
  return unreadable.empty() ? "" : "its embedding is " + unreadable;
}

Walk::Walk(Engine& engine, Runnable model, std::vector<Window> windows, WalkRequest request, Monitor monitor)
    : engine_(engine),
      model_(std::move(model)),
      windows_(std::move(windows)),
      starts_{0},
      request_(std::move(request)),
      monitor_(std::move(monitor)),
      slices_{{0, model_.architecture.layers.size()}},
      folder_(cache_path(kWalkCache) / make_key({model_.identity, engine_.build(), key_of(windows_),
                                                 request_.key, request_.wants_slices ? "slices" : ""})),
      lock_(lock_entry(folder_, monitor_)) {
  for (const Window& window : windows_) starts_.push_back(starts_.back() + window.size());
  if (request_.wants_slices || model_.stream) {
    Source source = open_runnable(model_);
    if (const std::string obstacle = obstacle_to_walking(source.model); obstacle.empty()) {
      slices_ = plan_slices(source.model.architecture);
      source_ = std::move(source);
    } else if (model_.stream) {
      fail(
          "{} must be run whole, since {}, and the cache has no room for it. Set WEIGH_CACHE to a folder on "
          "a larger disk.",
          model_.label, obstacle);
    } else {
      monitor_.announce(Stage::kPlanning, fmt::format("{} is run whole, in {}, since {}", model_.label,
                                                      format_binary_bytes(model_.weights.bytes), obstacle));
    }
  }
  resume();
}

Walk::~Walk() {
  std::error_code ignored;
  if (step_ == 0 || is_done()) fs::remove_all(folder_, ignored);
}

std::uint64_t Walk::bytes_before(std::size_t window) const {
  return starts_[window] * model_.architecture.hidden * sizeof(float);
}

void Walk::resume() {
  const SourcePtr entry = open_entry(folder_ / "progress");
  if (!entry) return start_over();
  std::vector<std::uint64_t> progress(entry->size() / sizeof(std::uint64_t));
  entry->read(0, std::as_writable_bytes(std::span(progress)));
  step_ = progress.front();
  for (const std::uint64_t stream : std::span(progress).subspan(1)) {
    if (!open_entry(folder_of(step_) / std::to_string(stream))) return start_over();
  }
  monitor_.announce(request_.stage, fmt::format("going on from layer {} of {}", slices_[step_].first + 1,
                                                slices_.back().end));
}

void Walk::start_over() {
  step_ = 0;
  fs::remove_all(folder_);
  make_folder(folder_);
}

void Walk::enter() {
  if (!source_) return engine_.load(model_, request_.purpose, request_.context);
  // Else the slice before would stay in memory while this one is written.
  engine_.unload();
  fs::remove_all(folder_of(step_ + 1));
  make_folder(folder_of(step_ + 1));
  const bool with_head = is_last() && request_.wants_head && request_.purpose != engine::Purpose::kObserve;
  // A stream would otherwise fetch them for each read. A tied embedding stays for the last step.
  std::vector<Lease> leases;
  for (const StoredTensor& tensor : source_->model.checkpoint.tensors) {
    if (model_.stream && (holds(tensor.name) || !tensor.name.starts_with("blk.")))
      leases.push_back(model_.stream->prefetch({tensor.offset, tensor.bytes}));
  }
  leases_ = std::move(leases);
  const fs::path path = folder_of(step_ + 1) / "slice.gguf";
  engine_.load(write_short_model(source_->model, model_, slices_[step_], with_head, path, monitor_),
               request_.purpose, request_.context);
  // The engine keeps what it has mapped, and the system need not write it out.
  fs::remove(path);
}

void Walk::leave(double share) {
  if (source_) require_unchanged(*source_);
  if (!is_last()) {
    finished_.insert(finished_.begin(), step_ + 1);
    write_entry(folder_ / "progress", engine::bytes_of_all(std::span(finished_)));
    fs::remove_all(folder_of(step_));
    forecast(share);
  }
  finished_.clear();
  ++step_;
}

void Walk::forecast(double share) {
  const Clock::time_point now = Clock::now();
  if (!first_left_) first_left_.emplace(now, share);
  const auto [start, first_share] = *first_left_;
  if (share <= first_share) return;
  const auto left =
      std::chrono::duration_cast<Clock::duration>((now - start) * ((1 - share) / (share - first_share)));
  if (left < std::chrono::minutes(1) || std::chrono::abs(now + left - promised_end_) < left / 4) return;
  promised_end_ = now + left;
  monitor_.announce(
      request_.stage,
      fmt::format("{} of {} layers are done, and the rest will take about {}", slices_[step_].end,
                  slices_.back().end, format_duration(std::chrono::duration<double>(left).count())));
}

bool Walk::holds(const std::string& weight) const {
  if (!source_) return true;
  if (weight.starts_with("blk.")) return name_in_slice(weight, slices_[step_]).has_value();
  return is_last() && request_.wants_head &&
         (weight != kEmbeddingName || find_tensor(source_->model, kHeadName) == nullptr);
}

void Walk::observe(std::span<const std::string> weights) {
  std::vector<std::string> names;
  for (const std::string& weight : weights)
    names.push_back(name_in_slice(weight, slices_[step_]).value_or(weight));
  engine_.observe(names);
}

void Walk::replace(const std::string& weight, std::uint64_t offset, std::span<const std::byte> bytes) {
  engine_.replace(name_in_slice(weight, slices_[step_]).value_or(weight), offset, bytes);
}

Walk::States Walk::read(std::size_t stream, std::size_t window) const {
  if (!source_) return {};
  if (step_ == 0) {
    const std::uint64_t width = model_.architecture.hidden;
    States states(windows_[window].size() * width);
    const StoredTensor& embedding = *find_tensor(source_->model, kEmbeddingName);
    for (std::size_t i = 0; i < windows_[window].size(); ++i) {
      const auto token = static_cast<std::uint64_t>(windows_[window][i]);
      if (token >= model_.architecture.vocabulary)
        fail("{} has no token {}. Use the model that it was made from.", model_.label, token);
      read_values(source_->model.checkpoint, embedding, token * width,
                  std::span(states).subspan(i * width, width));
    }
    return states;
  }
  return read_stream(step_, stream, window);
}

Walk::States Walk::saved(std::size_t stream, std::size_t window) const {
  return read_stream(step_ + 1, stream, window);
}

Walk::States Walk::read_stream(std::size_t step, std::size_t stream, std::size_t window) const {
  States states(windows_[window].size() * model_.architecture.hidden);
  require_entry(folder_of(step) / std::to_string(stream))
      ->read(bytes_before(window), std::as_writable_bytes(std::span(states)));
  return states;
}

void Walk::save(std::size_t stream, std::size_t window, const States& states) {
  if (!source_) return;
  EntryWriter& entry =
      unfinished_.try_emplace(stream, folder_of(step_ + 1) / std::to_string(stream)).first->second;
  entry.append(engine::bytes_of_all(std::span(states)));
  if (window + 1 < windows_.size()) return;
  entry.commit();
  unfinished_.erase(stream);
  finished_.push_back(stream);
}

engine::Run Walk::run_of(const States& states) const {
  return {.tokens = states.size() / model_.architecture.hidden,
          .feed = static_cast<std::uint64_t>(step_ == 0 ? engine::Feed::kEmbeddings : engine::Feed::kStates)};
}

Walk::States Walk::advance(std::size_t window, const States& states, const OnInputs& on_inputs) {
  const auto rename = [&](const WeightInputs& inputs) {
    if (on_inputs) on_inputs(name_in_whole(inputs.name, slices_[step_]), inputs);
  };
  if (!source_) {
    engine_.run(windows_[window], 0, {}, rename);
    return {};
  }
  engine::Run run = run_of(states);
  run.gives_states = 1;
  return engine_.run_slice(run, states, {}, rename);
}

void Walk::predict(std::size_t window, const States& states, std::size_t first_wanted,
                   const Engine::OnLogits& on_logits) {
  if (!source_) return engine_.run(windows_[window], first_wanted, on_logits);
  engine::Run run = run_of(states);
  run.first_wanted = first_wanted;
  engine_.run_slice(run, states, on_logits, {});
}

}  // namespace weigh
