#include "plan/recipe/dense_modules.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>

#include "base/core/digest.h"
#include "base/core/error.h"
#include "read/decode/stored.h"
#include "read/families/common/dense_slots.h"
#include "read/formats/read_file.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMostDenseWidth = 16'384;

// y = matrix x + bias
struct AffineMap {
  std::uint64_t inputs = 0;
  std::vector<float> matrix;
  std::vector<float> bias;
};

Checkpoint open_module_weights(FileSet& files, const DenseModule& module) {
  for (const char* name : {"model.safetensors", "pytorch_model.bin"}) {
    const std::string path = module.path + name;
    if (const SourcePtr file = open_whole(files, {path}).front())
      return read_weight_file(files, {path, file});
  }
  fail("{}model.safetensors is missing. Download that folder too.", module.path);
}

AffineMap read_dense_module(FileSet& files, const DenseModule& module) {
  const Checkpoint checkpoint = open_module_weights(files, module);
  const auto values_of = [&](std::string_view name, const Shape& shape) {
    const auto tensor = std::ranges::find(checkpoint.tensors, name, &StoredTensor::name);
    if (tensor == checkpoint.tensors.end() || tensor->shape != shape ||
        !obstacle_to_reading(checkpoint, *tensor).empty())
      fail("{} has no readable {} of shape {}, as its config says. Download that folder again.", module.path,
           name, format_shape(shape));
    return read_all_values(checkpoint, *tensor);
  };
  const Shape shape{module.outputs, module.inputs};
  AffineMap map{
      module.inputs, values_of("linear.weight", shape),
      module.has_bias ? values_of("linear.bias", {module.outputs}) : std::vector<float>(module.outputs)};
  if (module.has_residual && module.inputs == module.outputs) {
    for (std::uint64_t i = 0; i < module.inputs; ++i) map.matrix[i * module.inputs + i] += 1;
  } else if (module.has_residual) {
    std::ranges::transform(map.matrix, values_of("residual.weight", shape), map.matrix.begin(), std::plus());
  }
  return map;
}

AffineMap identity_map(std::uint64_t width) {
  AffineMap map{width, std::vector<float>(width * width), std::vector<float>(width)};
  for (std::uint64_t i = 0; i < width; ++i) map.matrix[i * width + i] = 1;
  return map;
}

AffineMap composed(const AffineMap& first, const AffineMap& second) {
  AffineMap both{first.inputs, std::vector<float>(second.bias.size() * first.inputs), second.bias};
  for (std::size_t row = 0; row < second.bias.size(); ++row) {
    float* sums = &both.matrix[row * first.inputs];
    for (std::size_t k = 0; k < second.inputs; ++k) {
      const float factor = second.matrix[row * second.inputs + k];
      const float* terms = &first.matrix[k * first.inputs];
      for (std::size_t column = 0; column < first.inputs; ++column) sums[column] += factor * terms[column];
      both.bias[row] += factor * first.bias[k];
    }
  }
  return both;
}

void require_chain(std::span<const DenseModule> modules, std::uint64_t width) {
  for (const DenseModule& module : modules) {
    if (module.inputs != width || module.outputs == 0 ||
        std::max(module.inputs, module.outputs) > kMostDenseWidth)
      fail("{} maps {} values to {}, but it gets {}, and the limit is {}. Mend that file.",
           module.settings.where(), module.inputs, module.outputs, width, kMostDenseWidth);
    width = module.outputs;
  }
}

void require_place(const DenseSlot& slot, const SentenceModel& model, std::string_view architecture) {
  for (const DenseModule& module : model.dense) {
    const auto require = [&](bool holds, std::string_view kind) {
      if (!holds)
        refuse_modules(
            fmt::format("{} is a Dense module{} in the {} architecture", module.path, kind, architecture));
    };
    require(slot.place != DensePlace::kNowhere, "");
    require(slot.place != DensePlace::kHeadOnFirstToken || model.pooling == Pooling::kFirst,
            " after another pooling than the first token's");
    require(slot.place != DensePlace::kHeadOnMean || model.pooling == Pooling::kMean,
            " after another pooling than the mean");
    require(slot.place != DensePlace::kAfterAnyPooling || !model.gives_scores, " that gives scores");
    require(slot.takes_bias || !module.has_bias, " with a bias");
    require(
        !module.has_tanh || (slot.place == DensePlace::kHeadOnFirstToken && &module == model.dense.data() &&
                             module.inputs == module.outputs && !module.has_residual),
        " with a tanh at this place or width");
  }
}

}  // namespace

void refuse_modules(const std::string& cause) {
  fail(
      "{}, which llama.cpp cannot compute, so a GGUF would give other results. Choose a folder target, such "
      "as int8.",
      cause);
}

DenseOutput add_dense_modules(const Source& source, const SentenceModel& model, Layout& layout) {
  const DenseSlot slot = dense_slot_of(layout.architecture);
  require_place(slot, model, layout.architecture);
  require_chain(model.dense, source.model.architecture.hidden);
  const bool is_head = slot.place != DensePlace::kAfterAnyPooling;
  Digest digest("SHA256");
  const auto add = [&](const std::string& name, const AffineMap& map) {
    const auto add_tensor = [&](const char* suffix, Shape shape, const std::vector<float>& values) {
      digest.add(std::as_bytes(std::span(values)));
      layout.tensors.push_back(
          {name + suffix, kNoLayer, {.shape = std::move(shape), .constants = values}, DType::kF32});
    };
    add_tensor(".weight", {map.bias.size(), map.inputs}, map.matrix);
    if (slot.takes_bias) add_tensor(".bias", {map.bias.size()}, map.bias);
  };
  // Products in a row are one product.
  std::optional<AffineMap> linear;
  for (const DenseModule& module : model.dense) {
    AffineMap map = read_dense_module(*source.files, module);
    if (module.has_tanh) {
      add("cls", map);
    } else {
      linear = linear ? composed(*linear, map) : std::move(map);
    }
  }
  if (linear) add(is_head ? "cls.output" : "dense_2", *linear);
  const std::uint64_t width = model.dense.back().outputs;
  // Ollama 0.24 passes over "dense_2" unless "dense_3" follows it.
  const bool has_second = slot.has_second && width == source.model.architecture.hidden;
  if (has_second) add("dense_3", identity_map(width));
  return {width, is_head, digest.hex(), has_second};
}

}  // namespace weigh
