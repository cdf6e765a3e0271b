// Takes windows of text through a model one slice of layers at a time, so that memory follows a layer's
// width and not the model's depth. A model that is run whole is a walk of one step.
//
// A stream is one version of the hidden states, such as those of a model with some weights rounded. The
// streams wait on disk between steps, and a walk that was stopped goes on from the step that it had reached.
// Its folder in the cache holds "progress" (the step and then the numbers of its streams, as u64), and for
// that step a folder with a file of f32 rows for each stream.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cache/store.h"
#include "base/core/monitor.h"
#include "base/io/file_lock.h"
#include "read/source/source.h"
#include "run/runner/engine.h"
#include "run/runner/slicing.h"
#include "run/runner/texts.h"

namespace weigh {

struct WalkRequest {
  std::string key;  // of all that the caller's streams depend on, beside the model and the windows
  engine::Purpose purpose = engine::Purpose::kScore;
  Stage stage = Stage::kScoring;
  std::uint64_t context = 0;
  bool wants_slices = true;
  bool wants_head = true;          // in the last slice; one that only observes never gets it
  const Metadata* keys = nullptr;  // for the slices, in place of the file's own
};

// Empty for a GGUF that can be run in slices.
std::string obstacle_to_walking(const Model& model);

class Walk {
 public:
  using States = std::vector<float>;

  // Every token of `windows` is run. The engine must outlive the walk.
  Walk(Engine& engine, Runnable model, std::vector<Window> windows, WalkRequest request, Monitor monitor);
  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;
  // Leaves its folder only if that holds steps to go on from.
  ~Walk();

  bool is_whole() const { return !source_; }
  const std::vector<LayerRange>& slices() const { return slices_; }
  std::size_t step() const { return step_; }
  bool is_last() const { return step_ + 1 == slices_.size(); }
  bool is_done() const { return step_ == slices_.size(); }
  // For the caller's own results of earlier steps.
  const std::filesystem::path& folder() const { return folder_; }
  // For a caller that finds those missing.
  void start_over();

  // Loads the step's slice.
  void enter();
  // Records that the step is done. `share` of all the work is, for a forecast of the rest.
  void leave(double share);

  // Weights go by their names in the whole model. The last slice holds the head, under the embedding's name
  // if the two are tied.
  bool holds(const std::string& weight) const;
  void replace(const std::string& weight, std::uint64_t offset, std::span<const std::byte> bytes);

  // What enters this step: at the first, the embeddings, whatever the stream. Empty for a whole model.
  States read(std::size_t stream, std::size_t window) const;
  // What leaves it. A stream's windows must be saved in order.
  void save(std::size_t stream, std::size_t window, const States& states);

  // The rest of these are for a walk that observes, whose states the engine reads and writes by itself.
  Survey survey(std::span<const std::string> weights);
  // Gives the first step a stream, with the model's own embedding or that of `look_up`.
  using LookUp = std::function<void(std::uint64_t token, std::span<float> row)>;
  void begin(std::size_t stream, const LookUp& look_up = {});
  // The weights of the norm before the head. Empty unless the head is the embedding.
  std::vector<float> tied_head_gains() const;
  // The files of what enters and what leaves the step. Both are empty for a whole model.
  std::filesystem::path entering(std::size_t stream) const;
  std::filesystem::path leaving(std::size_t stream) const;
  // Once the engine has written what leaves.
  void keep(std::size_t stream);
  // For states within the step.
  std::filesystem::path scratch(std::string_view name) const { return folder_of(step_) / name; }

  // `states` may be those of the window's first tokens alone. A whole model takes and gives none.
  States advance(const States& states);
  // Only at the last step.
  void predict(std::size_t window, const States& states, std::size_t first_wanted,
               const Engine::OnLogits& on_logits);

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path folder_of(std::size_t step) const { return folder_ / std::to_string(step); }
  std::uint64_t bytes_before(std::size_t window) const;
  States embeddings_of(std::size_t window, const LookUp& look_up) const;
  std::uint64_t batch_windows() const;
  void resume();
  void forecast(double share);
  engine::Feed feed() const;
  engine::Run run_of(const States& states) const;

  Engine& engine_;
  Runnable model_;
  std::vector<Window> windows_;
  std::vector<std::uint64_t> starts_;  // of each window in a stream, and the end, in tokens
  WalkRequest request_;
  Monitor monitor_;
  std::optional<Source> source_;
  std::vector<Lease> leases_;  // of the step's tensors
  std::vector<LayerRange> slices_;
  std::filesystem::path folder_;
  std::optional<FileLock> lock_;
  std::size_t step_ = 0;
  std::map<std::size_t, EntryWriter> unfinished_;                   // by stream
  std::vector<std::uint64_t> finished_;                             // the streams that this step has saved
  std::optional<std::pair<Clock::time_point, double>> first_left_;  // when, and at what share
  Clock::time_point promised_end_;
};

// As Engine::survey reads them.
void store_windows(const std::filesystem::path& path, std::span<const Window> windows);

}  // namespace weigh
