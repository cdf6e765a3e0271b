#include "run/calibrate/corrections.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/cache/bound.h"
#include "base/cache/store.h"
#include "base/codecs/arithmetic.h"
#include "base/codecs/codec.h"
#include "run/runner/slicing.h"
#include "run/runner/walk.h"
#include "write/rounding/predicted_error.h"
#include "write/rounding/regression.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// The variants' streams follow it.
constexpr std::size_t kUnchangedStream = 0;
// One window of every so many is left out of the fit.
constexpr std::size_t kJudgeEvery = 8;
constexpr std::size_t kFirstJudge = 3;
// Of the fitted change, which is tried on them. About this much is usually kept.
constexpr float kTrialShare = 0.5;

struct Corrected {
  Variant variant;
  fs::path folder;
};

// The last matrix of a slice that adds to the states. Null unless it is rounded with feedback.
const OutputTensor* last_writer(const ProbedModel& subject, const Variant& variant, LayerRange slice) {
  for (const auto& [tensor, rounding] : variant) {
    if (tensor->category == TensorCategory::kDown && std::cmp_equal(tensor->layer + 1, slice.end) &&
        tensor->view.shape.front() == subject.runnable.architecture.hidden &&
        !is_ternary(rounding.encoding.type) && subject.importance.has_factor(*tensor))
      return tensor;
  }
  return nullptr;
}

bool has_corrections(const ProbedModel& subject, const Corrected& model, std::span<const LayerRange> slices) {
  return std::ranges::all_of(slices, [&](LayerRange slice) {
    const OutputTensor* tensor = last_writer(subject, model.variant, slice);
    return tensor == nullptr || open_entry(correction_path(model.folder, tensor->name));
  });
}

Walk::States difference(Walk::States minuend, std::span<const float> subtrahend) {
  add_scaled(subtrahend, -1, minuend);
  return minuend;
}

// A few tokens, such as the first, have states hundreds of times as large as the rest.
Walk::States without_outlying_rows(Walk::States rows, std::size_t width) {
  const auto row_at = [&](std::size_t row) { return std::span(rows).subspan(row * width, width); };
  std::vector<double> lengths(rows.size() / width);
  for (std::size_t row = 0; row < lengths.size(); ++row)
    lengths[row] = std::sqrt(weighted_distance(row_at(row), {}, {}));
  std::vector<double> ordered = lengths;
  std::ranges::sort(ordered);
  const double most = 3 * ordered[ordered.size() / 2];
  for (std::size_t row = 0; row < lengths.size(); ++row) {
    if (lengths[row] <= most) continue;
    for (float& value : row_at(row)) value *= static_cast<float>(most / lengths[row]);
  }
  return rows;
}

class CorrectingWalk {
 public:
  CorrectingWalk(const ProbedModel& subject, std::span<const Corrected> models,
                 const Calibration& calibration, int threads, const Monitor& monitor)
      : subject_(subject),
        models_(models),
        windows_(calibration.windows.size()),
        width_(subject.runnable.architecture.hidden),
        monitor_(monitor),
        engine_(monitor, threads, /*yields=*/true),
        walk_(engine_, subject.runnable, calibration.windows,
              {.key = key_of(models),
               .purpose = engine::Purpose::kReplace,
               .stage = Stage::kCalibrating,
               .context = std::ranges::max(calibration.windows, {}, &Window::size).size(),
               .wants_head = false},
              monitor) {}

  void run() {
    const std::span<const LayerRange> slices = walk_.slices();
    for (const Corrected& model : models_) {
      if (!has_corrections(subject_, model, slices.first(walk_.step()))) walk_.start_over();
    }
    while (!walk_.is_done()) {
      walk_.enter();
      for (std::size_t w = 0; w < windows_; ++w)
        walk_.save(kUnchangedStream, w, walk_.advance(w, walk_.read(kUnchangedStream, w)));
      SliceWeights weights(subject_, walk_, monitor_);
      for (std::size_t i = 0; i < models_.size(); ++i) {
        correct(i, weights);
        for (std::size_t w = 0; w < windows_ && !walk_.is_last(); ++w) walk_.save(i + 1, w, advance(i, w));
      }
      monitor_.advance(Stage::kCalibrating, walk_.step() + 1, slices.size());
      walk_.leave(static_cast<double>(walk_.step() + 1) / static_cast<double>(slices.size()));
    }
  }

 private:
  static std::string key_of(std::span<const Corrected> models) {
    std::string key;
    for (const Corrected& model : models) key += model.folder.filename();
    return key;
  }

  Walk::States advance(std::size_t index, std::size_t window, const Walk::OnInputs& on_inputs = {}) {
    return walk_.advance(window, states_of(subject_, models_[index].variant, walk_, index + 1, window),
                         on_inputs);
  }

  void correct(std::size_t index, SliceWeights& weights) {
    Variant others = models_[index].variant;
    const OutputTensor* tensor = last_writer(subject_, others, walk_.slices()[walk_.step()]);
    if (tensor == nullptr) return weights.become(others);
    const Rounding rounding = others.extract(tensor).mapped();
    weights.become(others);

    Regression regression(subject_.importance.guide(*tensor, 0).shared_factor(), width_);
    std::map<std::size_t, Walk::States> judges;
    walk_.observe({&tensor->name, 1});
    for (std::size_t w = 0; w < windows_; ++w) {
      std::vector<float> inputs;
      Walk::States states = advance(index, w, [&](const std::string& /*weight*/, const WeightInputs& seen) {
        inputs.insert(inputs.end(), seen.rows.begin(), seen.rows.end());
      });
      if (w % kJudgeEvery == kFirstJudge) {
        judges[w] = std::move(states);
      } else if (inputs.size() * width_ == states.size() * row_length(tensor->view.shape)) {
        regression.add(inputs,
                       without_outlying_rows(difference(walk_.saved(kUnchangedStream, w), states), width_));
      }
    }
    walk_.observe({});

    std::vector<float> change = std::move(regression).solve();
    for (float& value : change) value *= kTrialShare;
    weights.put(*tensor, {}, change);
    const float share = std::clamp(best_share(index, judges), 0.0F, 1 / kTrialShare);
    for (float& value : change) value *= share;
    store(correction_path(models_[index].folder, tensor->name), change);
    weights.put(*tensor, rounding, change);
  }

  // Of the change that is in place, to bring the judges nearest to the unchanged states. Each token counts by
  // the share of its own length that it is off.
  float best_share(std::size_t index, const std::map<std::size_t, Walk::States>& judges) {
    double along = 0;
    double moved = 0;
    for (const auto& [w, before] : judges) {
      const Walk::States goal = walk_.saved(kUnchangedStream, w);
      const Walk::States after = advance(index, w);
      for (std::size_t start = 0; start < goal.size(); start += width_) {
        const double length = weighted_distance(std::span(goal).subspan(start, width_), {}, {}) + 1e-30;
        for (std::size_t i = start; i < start + width_; ++i) {
          const double step = after[i] - before[i];
          along += step * (goal[i] - before[i]) / length;
          moved += step * step / length;
        }
      }
    }
    return std::isfinite(along / moved) ? static_cast<float>(along / moved) : 0;
  }

  // Leaves `change` as it will be read.
  static void store(const fs::path& path, std::span<float> change) {
    std::vector<std::byte> bytes(stored_bytes(kCorrectionType, change.size()));
    if (!encode(kCorrectionType, change, bytes)) std::ranges::fill(bytes, std::byte{0});
    decode(kCorrectionType, bytes, change);
    write_entry(path, engine::bytes_of_all(std::span(bytes)));
  }

  const ProbedModel& subject_;
  std::span<const Corrected> models_;
  std::size_t windows_;
  std::size_t width_;
  const Monitor& monitor_;
  Engine engine_;
  Walk walk_;
};

}  // namespace

// Each routed expert sees too few tokens, and changing the attention before them moves tokens to others.
bool can_be_corrected(const Architecture& architecture) {
  return architecture.experts == 0 && obstacle_to_slicing(architecture).empty();
}

std::vector<fs::path> correct_variants(const ProbedModel& subject, std::span<const Variant> variants,
                                       const Calibration& calibration, int threads, const Monitor& monitor) {
  std::vector<fs::path> folders(variants.size());
  if (calibration.windows.size() <= kFirstJudge || !can_be_corrected(subject.runnable.architecture) ||
      !obstacle_to_walking(subject.model).empty())
    return folders;
  const std::vector<LayerRange> slices = plan_slices(subject.runnable.architecture);
  const FileLock lock = lock_entry(calibration.folder, monitor);
  std::vector<Corrected> missing;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    folders[i] = cache_path(kCorrectionCache) /
                 make_key({calibration.folder.filename().string(), subject.importance.rounding_key(),
                           key_of(variants.subspan(i, 1))});
    mark_used(folders[i]);
    if (Corrected model{variants[i], folders[i]}; !has_corrections(subject, model, slices))
      missing.push_back(std::move(model));
  }
  if (missing.empty()) return folders;
  monitor.announce(Stage::kCalibrating, "correcting each layer for the rounding of those before it");
  CorrectingWalk(subject, missing, calibration, threads, monitor).run();
  return folders;
}

}  // namespace weigh
