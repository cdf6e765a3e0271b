#include "calibrate/sensitivity.h"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cache/store.h"
#include "calibrate/calibration.h"
#include "calibrate/effort.h"
#include "codecs/codec.h"
#include "core/dtype.h"
#include "core/monitor.h"
#include "core/sizes.h"
#include "decode/stored.h"
#include "decode/view_reader.h"
#include "formats/checkpoint.h"
#include "model/model.h"
#include "model/roles.h"
#include "recipe/encoding.h"
#include "recipe/layout.h"
#include "rounding/feedback.h"
#include "rounding/importance.h"
#include "rounding/predicted_error.h"
#include "rounding/rounding.h"
#include "runner/engine.h"
#include "runner/sketch.h"
#include "runner/texts.h"
#include "runner/windows.h"

namespace weigh {
namespace {

// Tokens with hardly any context behave unlike the rest.
constexpr std::size_t kFirstProbed = 8;

using Members = std::vector<const OutputTensor*>;

const StoredTensor& stored_form(const Model& model, const OutputTensor& tensor) {
  return model.checkpoint.tensors[model.weights[tensor.view.pieces.front().weight].tensor];
}

std::map<std::string, Members> group_tensors(const ProbedModel& subject, std::uint64_t bands) {
  const std::uint64_t layers = std::max<std::uint64_t>(subject.runnable.architecture.layers.size(), 1);
  std::map<std::string, Members> groups;
  for (const OutputTensor& tensor : subject.layout.tensors) {
    if (tensor.fixed_type || row_length(tensor.view.shape) % 32 != 0 ||
        !can_encode(stored_form(subject.model, tensor).type))
      continue;
    const bool is_in_layer = tensor.layer != kNoLayer;
    groups[is_in_layer ? fmt::format("{} {}", tensor.name.substr(tensor.name.find('.', 4) + 1),
                                     tensor.layer * bands / layers)
                       : tensor.name]
        .push_back(&tensor);
  }
  return groups;
}

constexpr Encoding kProbeEncoding{DType::kQ4_0};

// A band's error is doubled, to lift it above the engine's own rounding. A table's is large as it is.
float gain_for(const OutputTensor& tensor) { return tensor.layer == kNoLayer ? 1 : 2; }

class Prober {
 public:
  Prober(const ProbedModel& subject, std::vector<Window> windows, const Monitor& monitor, int threads)
      : subject_(subject), windows_(std::move(windows)), engine_(monitor, threads), cancel_(monitor.cancel) {
    engine_.load(subject_.runnable, engine::Purpose::kReplace, kProbeTokens);
    for (const Window& window : windows_)
      sketch_window(engine_, subject_.runnable, window, kFirstProbed, /*is_exact=*/false,
                    [&](Sketch&& sketch) { baseline_.push_back(std::move(sketch)); });
  }

  double divergence_with_rounded(const Members& members) {
    for (const OutputTensor* tensor : members) put_rounded(*tensor);
    double sum = 0;
    std::size_t next = 0;
    for (const Window& window : windows_) {
      for (const TokenScore& score :
           score_window(engine_, subject_.runnable, window, kFirstProbed, [&] { return baseline_[next++]; }))
        sum += score.divergence;
    }
    for (const OutputTensor* tensor : members) put_back(*tensor);
    return sum / static_cast<double>(next);
  }

 private:
  void put_rounded(const OutputTensor& tensor) {
    const DType type = stored_form(subject_.model, tensor).type;
    const std::uint64_t width = row_length(tensor.view.shape);
    const std::uint64_t height = rows_per_matrix(tensor.view.shape);
    const std::uint64_t runs = ceil_div(height, kFeedbackRows);
    std::mutex engine_mutex;
    tbb::parallel_for(std::uint64_t{0}, row_count(tensor.view.shape) / height * runs, [&](std::uint64_t run) {
      throw_if_cancelled(cancel_);
      const std::uint64_t start = run % runs * kFeedbackRows;
      const RowRange rows{run / runs * height + start,
                          std::min<std::uint64_t>(kFeedbackRows, height - start)};
      std::vector<float> values(rows.count * width);
      std::vector<float> rounded(values.size());
      std::vector<std::byte> bytes(stored_bytes(type, values.size()));
      read_view(subject_.model, tensor.view, rows, values);
      Guide guide = subject_.importance.guide(tensor, rows.first);
      if (!round_rows(kProbeEncoding, values, width, guide, rounded)) return;
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] += gain_for(tensor) * (rounded[i] - values[i]);
      if (!encode(type, values, bytes)) return;
      const std::scoped_lock lock(engine_mutex);
      engine_.replace(tensor.name, stored_bytes(type, rows.first * width), bytes);
    });
  }

  void put_back(const OutputTensor& tensor) {
    const StoredTensor& stored = stored_form(subject_.model, tensor);
    std::vector<std::byte> bytes;
    for (std::uint64_t offset = 0; offset < stored.bytes; offset += bytes.size()) {
      bytes.resize(std::min(stored.bytes - offset, 8 * kMiB));
      read_bytes(subject_.model.checkpoint, stored, offset, bytes);
      engine_.replace(tensor.name, offset, bytes);
    }
  }

  const ProbedModel& subject_;
  std::vector<Window> windows_;
  Engine engine_;
  const std::atomic<bool>* cancel_;
  std::vector<Sketch> baseline_;
};

}  // namespace

Sensitivities measure_sensitivities(const ProbedModel& subject, const Calibration& calibration,
                                    const CalibrationOptions& options, const Monitor& monitor) {
  std::vector<Window> windows = spread_over(calibration.windows, options.effort.probe_windows);
  for (Window& window : windows) window.resize(std::min<std::size_t>(window.size(), kProbeTokens));
  const std::map<std::string, Members> groups = group_tensors(subject, options.effort.bands);
  std::optional<Prober> prober;
  Sensitivities sensitivities;
  std::size_t done = 0;
  for (const auto& [name, members] : groups) {
    const std::filesystem::path path =
        calibration.folder / (make_key({name, options.effort.name}) + ".probe");
    double divergence = 0;
    throw_if_cancelled(monitor.cancel);
    if (has_size(path, sizeof divergence)) {
      EntryReader(path).read(std::span(&divergence, 1));
    } else {
      if (!prober) {
        monitor.announce(Stage::kProbing,
                         fmt::format("measuring the sensitivity of {} groups of tensors", groups.size()));
        prober.emplace(subject, windows, monitor, options.threads);
      }
      divergence = prober->divergence_with_rounded(members);
      write_entry(path, engine::bytes_of(divergence));
      monitor.advance(Stage::kProbing, done + 1, groups.size());
    }
    ++done;
    double error = 1e-30;
    for (const OutputTensor* tensor : members) {
      throw_if_cancelled(monitor.cancel);
      error += std::pow(gain_for(*tensor), 2) *
               predict_errors(subject.model, subject.importance, *tensor, {&kProbeEncoding, 1}).front();
    }
    for (const OutputTensor* tensor : members) sensitivities[tensor->name] = divergence / error;
  }
  return sensitivities;
}

}  // namespace weigh
