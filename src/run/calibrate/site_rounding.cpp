#include "run/calibrate/site_rounding.h"

#include <tbb/parallel_for_each.h>

#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "base/cache/store.h"
#include "base/codecs/arithmetic.h"
#include "base/codecs/codec.h"
#include "read/decode/rows.h"
#include "write/convert/job.h"
#include "write/rounding/feedback.h"
#include "write/rounding/fitting.h"
#include "write/rounding/quantized_rows.h"

namespace weigh {
namespace {

// Of what is rounded before it is stored, unless the engine needs the whole matrix.
constexpr std::uint64_t kStretchValues = 64 * kMiB;

// What the rows of one matrix are moved by before they are rounded. At most one of the two is there.
struct Correction {
  std::vector<float> of_outputs;  // by the GGUF's rows
  std::optional<InputCorrection> of_inputs;

  void apply(const Twin& twin, RowRange rows, std::span<float> values) const {
    if (of_outputs.empty() && !of_inputs) return;
    const std::uint64_t width = values.size() / rows.count;
    twin.unfold_scales(rows, values);
    if (of_inputs) add_scaled(of_inputs->change_of(values), 1, values);
    for (std::uint64_t row = 0; row < rows.count && !of_outputs.empty(); ++row)
      add_scaled(std::span(of_outputs).subspan(twin.run_row(rows.first + row) * width, width), 1,
                 values.subspan(row * width, width));
    twin.fold_scales(rows, values);
  }
};

// One tensor on its way into the cache.
class TensorRounding {
 public:
  TensorRounding(const RoundingPlace& place, const Twin& twin, Walk* walk)
      : place_(place),
        twin_(twin),
        view_(twin.tensor->view),
        walk_(walk),
        width_(row_length(view_.shape)),
        height_(rows_per_matrix(view_.shape)),
        file_(quantized_path(place.folder, twin.tensor->name, twin.encoding)) {}

  // They must come in order.
  void round_matrix(std::uint64_t matrix, std::shared_ptr<const Factor> factor,
                    const Correction& correction) {
    round_matrix(matrix, guide_by(std::move(factor), view_.column_scales), correction);
  }
  void round_matrix(std::uint64_t matrix, Guide guide, const Correction& correction) {
    const std::vector<GlobalScales>& scales = twin_.tensor->global_scales;
    guide.effort = Guide::kThorough;
    guide.global_scale = scales.empty() ? 1 : scales[matrix].weight;
    const std::uint64_t unit = rows_per_fit(twin_.encoding, width_);
    const std::uint64_t step = walk_ != nullptr ? height_ : round_up(kStretchValues / width_, unit);
    for (std::uint64_t first = 0; first < height_; first += step)
      round_stretch({matrix * height_ + first, std::min(step, height_ - first)}, unit, guide, correction);
  }

  void commit() { file_.commit(); }

 private:
  void round_stretch(RowRange all, std::uint64_t unit, const Guide& shared, const Correction& correction) {
    const std::uint64_t row_bytes = quantized_row_bytes(twin_.encoding, width_);
    const std::uint64_t run_bytes = stored_bytes(twin_.run_type, width_);
    std::vector<std::byte> stored(all.count * row_bytes);
    std::vector<std::byte> run(walk_ != nullptr ? all.count * run_bytes : 0);
    const std::vector<RowRange> runs = runs_of(view_, all, unit);
    std::vector<Lease> leases;
    for (const RowRange piece : runs_of(view_, all, all.count)) {
      for (const Piece& source : sources_of(view_, piece)) prefetch_rows(place_.model, source, leases);
    }
    tbb::parallel_for_each(runs, [&](RowRange rows) {
      throw_if_cancelled(place_.monitor.cancel);
      std::vector<float> values(rows.count * width_);
      read_view(place_.model, view_, rows, values);
      correction.apply(twin_, rows, values);
      const auto own =
          std::span(stored).subspan((rows.first - all.first) * row_bytes, rows.count * row_bytes);
      Guide guide = shared;
      if (!quantize_rows(twin_.encoding, values, width_, guide, own))
        explain_refusal(*twin_.tensor, twin_.encoding, values);
      if (run.empty()) return;
      dequantize_rows(twin_.encoding, own, width_, values);
      twin_.unfold_scales(rows, values);
      for (std::uint64_t row = 0; row < rows.count; ++row) {
        const auto out =
            std::span(run).subspan((twin_.run_row(rows.first + row) - all.first) * run_bytes, run_bytes);
        if (!encode(twin_.run_type, std::span(values).subspan(row * width_, width_), out))
          explain_refusal(*twin_.tensor, {twin_.run_type}, values);
      }
    });
    file_.append(engine::bytes_of_all(std::span(stored)));
    constexpr std::uint64_t kMessageBytes = 16 * kMiB;
    for (std::uint64_t at = 0; at < run.size(); at += kMessageBytes)
      walk_->replace(twin_.tensor->measured_name(), all.first * run_bytes + at,
                     std::span(run).subspan(at, std::min(kMessageBytes, run.size() - at)));
  }

  const RoundingPlace& place_;
  const Twin& twin_;
  const View& view_;
  Walk* walk_;
  std::uint64_t width_;
  std::uint64_t height_;
  EntryWriter file_;
};

}  // namespace

void round_site(const RoundingPlace& place, const InputSite& site, std::span<const Twin* const> twins,
                const SiteInputs& inputs, Walk* walk) {
  std::deque<TensorRounding> tensors;
  std::deque<TensorRounding> experts;
  for (const Twin* twin : twins) {
    const Shape& shape = twin->tensor->view.shape;
    const bool is_routed = site.experts > 0 && row_count(shape) > rows_per_matrix(shape);
    (is_routed ? experts : tensors).emplace_back(place, *twin, walk);
  }
  for (std::uint64_t number = 0; number < site.hessians; ++number) {
    Correction correction;
    std::shared_ptr<const Factor> factor;
    std::optional<Hessian> of_all_rows;
    {
      auto [fitted, held_out] = inputs.moments_of(number);
      if (!experts.empty()) of_all_rows = fitted.hessian;
      factor = std::make_shared<Factor>(fitted.hessian.factor(fitted.hessian.sequence_damping()));
      std::vector<float> change = fit_correction(std::move(fitted), *factor, held_out);
      if (site.outputs > 0) {
        correction.of_outputs = std::move(change);
      } else if (!change.empty()) {
        correction.of_inputs.emplace(change, site.width);
      }
    }
    for (TensorRounding& tensor : tensors) tensor.round_matrix(number, factor, correction);
    for (std::uint64_t expert = 0; of_all_rows && expert < site.experts; ++expert) {
      factor = std::make_shared<Factor>(inputs.hessian_of(expert).factor_as_part_of(*of_all_rows));
      for (TensorRounding& tensor : experts) tensor.round_matrix(expert, factor, correction);
    }
  }
  for (TensorRounding& tensor : tensors) tensor.commit();
  for (TensorRounding& tensor : experts) tensor.commit();
}

void round_table(const RoundingPlace& place, const Twin& twin, const Importance& importance) {
  TensorRounding table(place, twin, nullptr);
  table.round_matrix(0, importance.guide(*twin.tensor, 0), {});
  table.commit();
}

}  // namespace weigh
