#include "calibrate/slice_weights.h"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <mutex>
#include <string>

#include "cache/store.h"
#include "codecs/arithmetic.h"
#include "codecs/codec.h"
#include "decode/stored.h"
#include "decode/view_reader.h"
#include "rounding/feedback.h"
#include "runner/short_model.h"

namespace weigh {
namespace {

const StoredTensor& stored_form(const Model& model, const OutputTensor& tensor) {
  return model.checkpoint.tensors[model.weights[tensor.view.pieces.front().weight].tensor];
}

// Leaves them as they are if the encoding cannot hold them.
void round_in_place(const Rounding& rounding, std::span<float> values, std::size_t width, Guide guide) {
  std::vector<float> rounded(values.size());
  if (!round_rows(rounding.encoding, values, width, guide, rounded)) return;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] += rounding.gain * (rounded[i] - values[i]);
}

}  // namespace

bool can_vary(const Model& model, const OutputTensor& tensor) {
  return !tensor.fixed_type && can_encode(stored_form(model, tensor).type);
}

std::string key_of(std::span<const Variant> variants) {
  std::string text;
  for (const Variant& variant : variants) {
    for (const auto& [tensor, rounding] : variant)
      text += fmt::format("{} {} {} {};", tensor->name, encoding_name(rounding.encoding),
                          rounding.encoding.group, rounding.gain);
    text += '\n';
  }
  return make_key({text});
}

Walk::States states_of(const ProbedModel& subject, const Variant& variant, const Walk& walk,
                       std::size_t stream, std::size_t window) {
  Walk::States states = walk.read(stream, window);
  for (const auto& [tensor, rounding] : variant) {
    if (tensor->name == kEmbeddingName && walk.step() == 0 && !states.empty())
      round_in_place(rounding, states, row_length(tensor->view.shape), subject.importance.guide(*tensor, 0));
  }
  return states;
}

void SliceWeights::become(const Variant& variant) {
  for (const auto& [tensor, rounding] : Variant(in_place_)) {
    if (!variant.contains(tensor)) put_back(*tensor);
  }
  for (const auto& [tensor, rounding] : variant) {
    const auto found = in_place_.find(tensor);
    if (walk_.holds(tensor->name) && (found == in_place_.end() || found->second != rounding))
      put(*tensor, rounding);
  }
}

void SliceWeights::put(const OutputTensor& tensor, const Rounding& rounding, std::span<const float> change) {
  const DType type = stored_form(subject_.model, tensor).type;
  const std::uint64_t width = row_length(tensor.view.shape);
  const std::uint64_t height = rows_per_matrix(tensor.view.shape);
  const std::uint64_t runs = ceil_div(height, kFeedbackRows);
  std::mutex engine_mutex;
  tbb::parallel_for(std::uint64_t{0}, row_count(tensor.view.shape) / height * runs, [&](std::uint64_t run) {
    throw_if_cancelled(monitor_.cancel);
    const std::uint64_t start = run % runs * kFeedbackRows;
    const RowRange rows{run / runs * height + start, std::min<std::uint64_t>(kFeedbackRows, height - start)};
    std::vector<float> values(rows.count * width);
    std::vector<std::byte> bytes(stored_bytes(type, values.size()));
    read_view(subject_.model, tensor.view, rows, values);
    if (!change.empty()) add_scaled(change.subspan(rows.first * width, values.size()), 1, values);
    round_in_place(rounding, values, width, subject_.importance.guide(tensor, rows.first));
    if (!encode(type, values, bytes)) return;
    const std::scoped_lock lock(engine_mutex);
    walk_.replace(tensor.name, stored_bytes(type, rows.first * width), bytes);
  });
  // A changed matrix is like that of no variant.
  in_place_[&tensor] = change.empty() ? rounding : Rounding{.gain = 0};
}

void SliceWeights::put_back(const OutputTensor& tensor) {
  const StoredTensor& stored = stored_form(subject_.model, tensor);
  std::vector<std::byte> bytes;
  for (std::uint64_t offset = 0; offset < stored.bytes; offset += bytes.size()) {
    bytes.resize(std::min(stored.bytes - offset, 8 * kMiB));
    read_bytes(subject_.model.checkpoint, stored, offset, bytes);
    walk_.replace(tensor.name, offset, bytes);
  }
  in_place_.erase(&tensor);
}

}  // namespace weigh
