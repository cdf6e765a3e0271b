#include "recipe/folder_recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"
#include "core/sizes.h"
#include "core/text.h"
#include "model/packing.h"
#include "model/roles.h"

namespace weigh {
namespace {

constexpr auto kFolderTargets = std::to_array<FolderTarget>({
    {"safetensors", Runtime::kVllm, Method::kPlain, 16, 0},
    {"gptq-8bit", Runtime::kVllm, Method::kGptq, 8, 128, false},
    {"int8", Runtime::kVllm, Method::kInt, 8, 0},
    {"fp8", Runtime::kVllm, Method::kFp8, 8, 0},
    {"fp8-block", Runtime::kVllm, Method::kFp8Block, 8, 128, false},
    {"nf4", Runtime::kVllm, Method::kNf4, 4, 64, false},
    {"gptq", Runtime::kVllm, Method::kGptq, 4, 128, false},
    {"awq", Runtime::kVllm, Method::kAwq, 4, 128, false},
    {"nf4-double", Runtime::kVllm, Method::kNestedNf4, 4, 64, false},
    {"int4", Runtime::kVllm, Method::kInt, 4, 128},
    {"mlx-8bit", Runtime::kMlx, Method::kMlx, 8, 64},
    {"mlx-6bit", Runtime::kMlx, Method::kMlx, 6, 64},
    {"mlx-5bit", Runtime::kMlx, Method::kMlx, 5, 64},
    {"mlx-4bit", Runtime::kMlx, Method::kMlx, 4, 64},
    {"mlx-3bit", Runtime::kMlx, Method::kMlx, 3, 64},
    {"mlx-2bit", Runtime::kMlx, Method::kMlx, 2, 64},
});

constexpr std::uint32_t kLeastGroup = 32;

const Weight& source_of(const Model& model, const OutputTensor& tensor) {
  return model.weights[tensor.view.pieces.front().weight];
}

// Routers, gates of a few rows, norms and towers stay in 16 bits. Only MLX packs the tables at either end.
bool is_packed(const Model& model, const OutputTensor& tensor, Method method) {
  const Role& role = source_of(model, tensor).role;
  const Shape& shape = tensor.view.shape;
  if (method == Method::kPlain || tensor.fixed_type || role.standing != Standing::kParameter ||
      !tensor.name.ends_with(".weight") || shape.size() < 2 || shape.end()[-2] <= 1)
    return false;
  if (contains(tensor.name, ".in_proj_a.") || contains(tensor.name, ".in_proj_b")) return false;
  if (role.group == Group::kEmbedding || role.group == Group::kOutputHead) return method == Method::kMlx;
  return role.group <= Group::kSharedExpert &&
         (shape.size() == 2 || method == Method::kMlx || contains(tensor.name, "{}"));
}

DType usual_float(const Model& model, Method method) {
  if (method == Method::kGptq || method == Method::kAwq) return DType::kF16;
  const auto largest = std::ranges::max_element(model.checkpoint.tensors, {}, &StoredTensor::bytes);
  const DType stored = largest == model.checkpoint.tensors.end() ? DType::kBF16 : largest->type;
  if (stored == DType::kF32) return method == Method::kPlain ? DType::kF32 : DType::kF16;
  return stored == DType::kF16 ||
                 model.config.text.first_of({"dtype", "torch_dtype"}).dump() == R"("float16")"
             ? DType::kF16
             : DType::kBF16;
}

std::uint32_t largest_dividing_group(const Model& model, const Layout& layout, const FolderTarget& target) {
  std::uint32_t group = target.usual_group;
  for (const OutputTensor& tensor : layout.tensors) {
    const std::uint64_t width = row_length(tensor.view.shape);
    if (target.method == Method::kFp8Block || width % kLeastGroup != 0 ||
        !is_packed(model, tensor, target.method))
      continue;
    while (group > kLeastGroup && width % group != 0) group /= 2;
  }
  return group;
}

// Empty if the shape suits the encoding.
std::string misfit(const Shape& shape, const Encoding& encoding) {
  const std::uint64_t rows = shape.end()[-2];
  const std::uint64_t across = encoding.method == Method::kInt
                                   ? std::max<std::uint64_t>(encoding.group, 32 / encoding.bits)
                                   : std::max<std::uint64_t>(encoding.group, 4);
  const std::uint64_t down = encoding.method == Method::kFp8Block ? encoding.group
                             : encoding.method == Method::kGptq || encoding.method == Method::kAwq ? 8
                                                                                                   : 1;
  if (shape.back() % across != 0) return fmt::format("its rows do not divide by {}", across);
  return rows % down != 0 ? fmt::format("its number of rows does not divide by {}", down) : "";
}

}  // namespace

std::span<const FolderTarget> all_folder_targets() { return kFolderTargets; }

const FolderTarget* find_folder_target(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  const auto* found =
      std::ranges::find(kFolderTargets, wanted == "gptq-4bit" ? "gptq" : wanted, &FolderTarget::name);
  return found == kFolderTargets.end() ? nullptr : found;
}

std::uint64_t FolderRecipe::stored_matrices(std::size_t index) const {
  const OutputTensor& tensor = layout->tensors[index];
  return contains(tensor.name, "{}") ? tensor.view.shape.front() : 1;
}

std::vector<StoredTensor> FolderRecipe::parts(std::size_t index, std::uint64_t matrix) const {
  const OutputTensor& tensor = layout->tensors[index];
  const Shape& shape = tensor.view.shape;
  if (!contains(tensor.name, "{}")) return stored_parts(tensor.name, shape, encodings[index]);
  return stored_parts(replace_all(tensor.name, "{}", std::to_string(matrix)),
                      {shape.begin() + 1, shape.end()}, encodings[index]);
}

std::uint64_t FolderRecipe::tensor_bytes(std::size_t index) const {
  std::uint64_t bytes = 0;
  for (const StoredTensor& part : parts(index)) bytes += part.bytes;
  return checked_mul(bytes, stored_matrices(index));
}

FolderRecipe make_folder_recipe(const Model& model, std::shared_ptr<const Layout> layout,
                                const FolderTarget& target, const FolderOptions& options) {
  FolderRecipe recipe{target, std::move(layout)};
  const DType floats = options.type.value_or(usual_float(model, target.method));
  const bool keeps_types =
      target.method == Method::kPlain && !options.type && model.checkpoint.format != Format::kGguf;
  recipe.usual = {floats, target.method, target.bits,
                  options.group > 0 ? options.group : largest_dividing_group(model, *recipe.layout, target)};
  for (const OutputTensor& tensor : recipe.layout->tensors) {
    Encoding& encoding = recipe.encodings.emplace_back(Encoding{tensor.fixed_type.value_or(floats)});
    // Unless a type is asked for, resharding changes no byte.
    const Weight& source = source_of(model, tensor);
    const DType stored = model.checkpoint.tensors[source.tensor].type;
    if (keeps_types && source.packing.scheme == Scheme::kPlain && bits_per_value(stored) >= 16)
      encoding.type = stored;
    if (!is_packed(model, tensor, target.method)) continue;
    const bool is_turned = model.config.model_type == "gpt2" && target.method != Method::kMlx;
    const std::string why = is_turned ? "it is no linear layer, which is all that loaders unpack"
                                      : misfit(tensor.view.shape, recipe.usual);
    // mlx-lm itself leaves such a matrix in floats.
    if (target.method == Method::kMlx && row_length(tensor.view.shape) % kLeastGroup != 0) continue;
    encoding = recipe.usual;
    if (!why.empty() && recipe.obstacle.empty())
      recipe.obstacle = fmt::format("tensor {} is {}, and {}", replace_all(tensor.name, "{}", "0"),
                                    format_shape(tensor.view.shape), why);
  }
  return recipe;
}

}  // namespace weigh
