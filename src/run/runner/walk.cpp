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
      if (request_.keys != nullptr) source.model.checkpoint.metadata = *request_.keys;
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

std::uint64_t Walk::batch_windows() const {
  if (request_.purpose != engine::Purpose::kObserve) return 1;
  const Architecture& architecture = model_.architecture;
  const std::uint64_t widest =
      std::max({architecture.hidden * std::max<std::uint64_t>(architecture.experts_used, 1),
                architecture.feed_forward, std::uint64_t{1}});
  // Of the widest node. A CPU gains nothing from more than its caches hold.
  const bool has_gpu = engine_.free_gpu_bytes() > 0;
  const std::uint64_t tokens =
      std::min<std::uint64_t>((has_gpu ? 32 : 8) * kMiB / widest, has_gpu ? 8192 : 1024);
  return std::clamp<std::uint64_t>(tokens / request_.context, 1,
                                   std::min<std::uint64_t>(windows_.size(), 16));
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
  Runnable slice = write_short_model(source_->model, model_, slices_[step_], with_head, path, monitor_);
  slice.cache = model_.cache;
  engine_.load(slice, request_.purpose, request_.context, batch_windows());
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

void store_windows(const fs::path& path, std::span<const Window> windows) {
  std::vector<std::uint64_t> header{windows.size(), 0};
  for (const Window& window : windows) header.push_back(header.back() + window.size());
  EntryWriter file(path);
  file.append(engine::bytes_of_all(std::span(header)));
  for (const Window& window : windows) file.append(engine::bytes_of_all(std::span(window)));
  file.commit();
}

Survey Walk::survey(std::span<const std::string> weights) {
  const fs::path path = folder_ / "windows";
  if (!open_entry(path)) store_windows(path, windows_);
  std::vector<std::string> names;
  for (const std::string& weight : weights) {
    if (holds(weight)) names.push_back(name_in_slice(weight, slices_[step_]).value_or(weight));
  }
  Survey survey = engine_.survey(feed(), path, names);
  for (InputSite& site : survey.sites) {
    for (std::string& name : site.weights) name = name_in_whole(name, slices_[step_]);
  }
  return survey;
}

void Walk::begin(std::size_t stream, const LookUp& look_up) {
  if (!source_ || step_ > 0) return;
  EntryWriter file(folder_of(0) / std::to_string(stream));
  for (std::size_t window = 0; window < windows_.size(); ++window) {
    throw_if_cancelled(monitor_.cancel);
    const States states = embeddings_of(window, look_up);
    file.append(engine::bytes_of_all(std::span(states)));
  }
  file.commit();
}

std::vector<float> Walk::tied_head_gains() const {
  if (!source_ || find_tensor(source_->model, kHeadName) != nullptr) return {};
  const StoredTensor* norm = find_tensor(source_->model, "output_norm.weight");
  if (norm == nullptr || element_count(norm->shape) != model_.architecture.hidden) return {};
  std::vector<float> gains(model_.architecture.hidden);
  read_values(source_->model.checkpoint, *norm, 0, gains);
  return gains;
}

fs::path Walk::entering(std::size_t stream) const {
  return source_ ? require_entry(folder_of(step_) / std::to_string(stream))->name() : "";
}

fs::path Walk::leaving(std::size_t stream) const {
  return source_ ? folder_of(step_ + 1) / std::to_string(stream) : "";
}

void Walk::keep(std::size_t stream) {
  if (!source_ || is_last()) return;
  make_entry_of(leaving(stream), monitor_);
  finished_.push_back(stream);
}

void Walk::replace(const std::string& weight, std::uint64_t offset, std::span<const std::byte> bytes) {
  engine_.replace(name_in_slice(weight, slices_[step_]).value_or(weight), offset, bytes);
}

Walk::States Walk::embeddings_of(std::size_t window, const LookUp& look_up) const {
  const std::uint64_t width = model_.architecture.hidden;
  States states(windows_[window].size() * width);
  const StoredTensor& embedding = *find_tensor(source_->model, kEmbeddingName);
  for (std::size_t i = 0; i < windows_[window].size(); ++i) {
    const auto token = static_cast<std::uint64_t>(windows_[window][i]);
    if (token >= model_.architecture.vocabulary)
      fail("{} has no token {}. Use the model that it was made from.", model_.label, token);
    const std::span row = std::span(states).subspan(i * width, width);
    look_up ? look_up(token, row) : read_values(source_->model.checkpoint, embedding, token * width, row);
  }
  return states;
}

Walk::States Walk::read(std::size_t stream, std::size_t window) const {
  if (!source_) return {};
  if (step_ == 0) return embeddings_of(window, {});
  States states(windows_[window].size() * model_.architecture.hidden);
  require_entry(folder_of(step_) / std::to_string(stream))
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

engine::Feed Walk::feed() const {
  return !source_ ? engine::Feed::kTokens : step_ == 0 ? engine::Feed::kEmbeddings : engine::Feed::kStates;
}

engine::Run Walk::run_of(const States& states) const {
  return {.tokens = states.size() / model_.architecture.hidden, .feed = static_cast<std::uint64_t>(feed())};
}

Walk::States Walk::advance(const States& states) {
  if (!source_) return {};
  engine::Run run = run_of(states);
  run.gives_states = 1;
  return engine_.run_slice(run, states, {});
}

void Walk::predict(std::size_t window, const States& states, std::size_t first_wanted,
                   const Engine::OnLogits& on_logits) {
  if (!source_) return engine_.run(windows_[window], first_wanted, on_logits);
  engine::Run run = run_of(states);
  run.first_wanted = first_wanted;
  engine_.run_slice(run, states, on_logits);
}

}  // namespace weigh
