#include "app/report/tensor.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "app/report/progress.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "read/decode/batches.h"
#include "read/decode/rows.h"
#include "read/decode/stored.h"
#include "read/model/weights.h"
#include "read/source/source.h"

namespace weigh {
namespace {

std::string similar_names(const Model& model, const std::string& name) {
  constexpr std::size_t kMostNames = 3;
  std::vector<std::string> names;
  for (const Weight& weight : model.weights) {
    if (names.size() < kMostNames && contains(weight.name, name)) names.push_back(weight.name);
  }
  return names.empty() ? "" : fmt::format(", but has {}", join(names, ", "));
}

std::uint32_t find_or_add_weight(Source& source, const std::string& name) {
  std::vector<Weight>& weights = source.model.weights;
  const std::vector<StoredTensor>& tensors = source.model.checkpoint.tensors;
  const auto index =
      static_cast<std::uint32_t>(std::ranges::find(weights, name, &Weight::name) - weights.begin());
  if (index < weights.size()) return index;
  const auto stored = std::ranges::find(tensors, name, &StoredTensor::name);
  if (stored == tensors.end())
    fail_usage("{} has no tensor {}{}. `weigh inspect --tensors` lists the names.", source.label, name,
               similar_names(source.model, name));
  weights.push_back(
      {name, stored->shape, stored->bytes, static_cast<std::uint32_t>(stored - tensors.begin())});
  return index;
}

bool keeps_its_type(const Checkpoint& checkpoint, const Weight& weight) {
  constexpr std::array kTypes = {DType::kBool, DType::kU8,  DType::kI8,  DType::kU16, DType::kI16,
                                 DType::kU32,  DType::kI32, DType::kU64, DType::kI64, DType::kF64};
  const StoredTensor& stored = checkpoint.tensors[weight.tensor];
  return weight.packing.scheme == Scheme::kPlain && std::ranges::count(kTypes, stored.type) > 0 &&
         stored.placement == Placement::kDense && !checkpoint.is_big_endian;
}

}  // namespace

TensorReport read_tensor(const TensorRequest& asked) {
  const TensorRequest request = with_one_monitor(asked);
  Source source = open_source(request.source);
  Model& model = source.model;
  if (model.checkpoint.files.empty())
    fail("{} holds no weights. Name the model's weights, or its Hub repository.", source.label);
  // Other weights' hidden shapes would each cost a read.
  std::erase_if(model.weights, [&](const Weight& weight) { return !contains(weight.name, request.name); });
  const std::uint32_t index = find_or_add_weight(source, request.name);
  read_hidden_shapes(model);
  const Weight& weight = model.weights[index];
  TensorReport report{.shape = weight.shape, .warnings = source.warnings};
  if (keeps_its_type(model.checkpoint, weight)) {
    const StoredTensor& stored = model.checkpoint.tensors[weight.tensor];
    report.type = stored.type;
    report.bytes.resize(stored.bytes);
    read_bytes(model.checkpoint, stored, 0, report.bytes);
    return report;
  }
  const ViewGroup group = {whole_weight(model, index)};
  if (const std::string reason = reason_undecodable(group.front()); !reason.empty())
    fail("cannot read {}: {}. Start from the model's 16-bit safetensors.", request.name, reason);
  report.bytes.reserve(checked_mul(element_count(weight.shape), sizeof(float)));
  for_each_batch({&group, 1}, request.monitor,
                 [&](std::size_t /*group*/, std::span<const std::vector<float>> values) {
                   const std::span<const std::byte> bytes = std::as_bytes(std::span(values.front()));
                   report.bytes.insert(report.bytes.end(), bytes.begin(), bytes.end());
                 });
  return report;
}

}  // namespace weigh
