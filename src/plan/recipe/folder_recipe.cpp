#include "plan/recipe/folder_recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "base/core/error.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "plan/recipe/fused_sets.h"
#include "read/families/common/family.h"
#include "read/model/packing.h"
#include "read/model/roles.h"

namespace weigh {
namespace {

constexpr std::uint32_t kLeastGroup = 32;

const Weight& source_of(const Model& model, const OutputTensor& tensor) {
  return model.weights[tensor.view.pieces.front().weight];
}

// There is no default, so that the compiler asks for a rule when a group is added.
bool packs_group(Group group, const OutputTensor& tensor, Method method) {
  const bool is_matrix = tensor.view.shape.size() == 2;
  switch (group) {
    case Group::kEmbedding:
    case Group::kOutputHead:
      return method == Method::kMlx;
    case Group::kAttention:
    case Group::kLinearAttention:
    case Group::kMlp:
    case Group::kExperts:
    case Group::kSharedExpert:
      return is_matrix || method == Method::kMlx || contains(tensor.name, "{}");
    case Group::kConvolution:  // its projections, and not its kernel
      return is_matrix;
    case Group::kRouter:
    case Group::kNorm:
    case Group::kHyperConnection:
    case Group::kMtp:
    case Group::kVision:
    case Group::kAudio:
    case Group::kOther:  // sized as it is; the layout's obstacle keeps it from being written
      return false;
  }
  return false;
}

bool is_packed(const Model& model, const OutputTensor& tensor, Method method) {
  const Role& role = source_of(model, tensor).role;
  // The gates of a recurrent layer have a few rows, and decide much.
  const bool is_gate = contains(tensor.name, ".in_proj_a.") || contains(tensor.name, ".in_proj_b");
  const bool stays_float =
      std::ranges::any_of(family_of(model.config).folder.float_matrices,
                          [&](std::string_view piece) { return contains(tensor.name, piece); });
  return method != Method::kPlain && !is_gate && !stays_float && is_weight_matrix(tensor, role) &&
         packs_group(role.group, tensor, method);
}

DType usual_float(const Model& model, Method method) {
  const auto largest = std::ranges::max_element(model.checkpoint.tensors, {}, &StoredTensor::bytes);
  const DType stored = largest == model.checkpoint.tensors.end() ? DType::kBF16 : largest->type;
  if (stored == DType::kF32 && method == Method::kPlain) return DType::kF32;
  const std::string stated = model.config.text.first_of({"dtype", "torch_dtype"}).dump();
  if (stored == DType::kF32)
    return family_of(model.config).folder.overflows_float16 || stated == R"("bfloat16")" ? DType::kBF16
                                                                                         : DType::kF16;
  return stored == DType::kF16 || stated == R"("float16")" ? DType::kF16 : DType::kBF16;
}

std::uint32_t largest_dividing_group(const Model& model, const Layout& layout, const Target& target) {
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

// vLLM stacks the scales of fused matrices, and of experts, as if each had whole blocks.
bool may_end_ragged(const OutputTensor& tensor) {
  const std::optional<FusedMember> member = fused_member(tensor.name);
  return tensor.view.shape.size() == 2 && !contains(tensor.name, ".experts.") && (!member || member->is_last);
}

// Empty if the shape suits the encoding.
std::string misfit(const OutputTensor& tensor, const Encoding& encoding) {
  const Shape& shape = tensor.view.shape;
  const std::uint64_t rows = shape.end()[-2];
  const std::uint64_t across = encoding.method == Method::kInt
                                   ? std::max<std::uint64_t>(encoding.group, 32 / encoding.bits)
                                   : std::max<std::uint64_t>(encoding.group, 4);
  const std::uint64_t down = encoding.method == Method::kFp8Block && !may_end_ragged(tensor) ? encoding.group
                             : encoding.method == Method::kGptq || encoding.method == Method::kAwq ? 8
                                                                                                   : 1;
  if (shape.back() % across != 0) return fmt::format("its rows do not divide by {}", across);
  return rows % down != 0 ? fmt::format("its number of rows does not divide by {}", down) : "";
}

// Without FP8 kernels, transformers takes a matrix's blocks to be of one height. vLLM needs the matrices that
// it fuses to be stored alike.
void settle_short_blocks(Recipe& recipe, const FolderOptions& options) {
  const std::vector<OutputTensor>& tensors = recipe.layout->tensors;
  const auto set_of = [](const OutputTensor& tensor) {
    const std::optional<FusedMember> member = fused_member(tensor.name);
    return member ? member->set : tensor.name;
  };
  std::set<std::string> sets;
  std::string first;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (recipe.encodings[index].method == Method::kPlain) continue;
    const std::uint64_t rows = tensors[index].view.shape.end()[-2];
    if (rows < recipe.usual.group || rows % recipe.usual.group == 0) continue;
    if (sets.empty()) first = tensors[index].name;
    sets.insert(set_of(tensors[index]));
  }
  if (sets.empty()) return;
  if (options.packs_short_blocks)
    return recipe.warnings.push_back(fmt::format(
        "{} ends in a short block, which transformers misreads on a device without FP8. Run it in vLLM.",
        first));
  const std::uint64_t packed_bytes = recipe.bytes();
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (sets.contains(set_of(tensors[index]))) recipe.encodings[index] = {recipe.usual.type};
  }
  recipe.warnings.push_back(
      fmt::format("Matrices such as {} stay in floats, since transformers would misread their short last "
                  "block. If only vLLM is to run it, --allow vllm-only packs them and saves {}.",
                  first, format_bytes(recipe.bytes() - packed_bytes)));
}

void apply_mlx_overrides(Recipe& recipe, std::span<const TypeOverride> overrides) {
  std::set<const TypeOverride*> used;
  for (std::size_t index = 0; index < recipe.encodings.size(); ++index) {
    Encoding& encoding = recipe.encodings[index];
    const TypeOverride* wish = find_override(overrides, recipe.target, recipe.layout->tensors[index]);
    if (wish == nullptr || encoding.method != Method::kMlx) continue;
    used.insert(wish);
    encoding.bits = wish->mlx_bits;
    if (wish->mlx_bits == 0) encoding = {wish->type};
  }
  for (const TypeOverride& wish : overrides) {
    if (wish.suits(recipe.target) && !used.contains(&wish))
      recipe.override_warnings.push_back(idle_override_warning(wish));
    if (used.contains(&wish) && wish.mlx_bits == 0 && wish.type != recipe.usual.type)
      recipe.override_warnings.push_back(fmt::format(
          "--tensor-type {} differs from this folder's {}, so MLX will compute in F32, which is slower.",
          wish.text, dtype_name(recipe.usual.type)));
  }
}

}  // namespace

Recipe make_folder_recipe(const Model& model, std::shared_ptr<const Layout> layout, const Target& target,
                          const FolderOptions& options) {
  Recipe recipe{target, std::move(layout)};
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
    const bool is_turned =
        !family_of(model.config).folder.transposed_matrices.empty() && target.method != Method::kMlx;
    const std::string why =
        is_turned ? "it is no linear layer, which is all that loaders unpack" : misfit(tensor, recipe.usual);
    // mlx-lm itself leaves such a matrix in floats.
    if (target.method == Method::kMlx && row_length(tensor.view.shape) % kLeastGroup != 0) continue;
    encoding = recipe.usual;
    if (!why.empty() && recipe.obstacle.empty())
      recipe.obstacle = fmt::format("tensor {} is {}, and {}", replace_all(tensor.name, "{}", "0"),
                                    format_shape(tensor.view.shape), why);
  }
  if (target.method == Method::kFp8Block && recipe.obstacle.empty()) settle_short_blocks(recipe, options);
  apply_mlx_overrides(recipe, options.overrides);
  return recipe;
}

}  // namespace weigh
