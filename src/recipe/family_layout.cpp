#include "recipe/family_layout.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/text.h"
#include "core/units.h"
#include "families/common/family.h"
#include "families/common/formula_check.h"
#include "families/common/interpret.h"
#include "model/addresses.h"

namespace weigh {
namespace {

// A stored weight that is a tensor of the formula, or a part of one.
struct StoredPart {
  std::uint32_t weight = 0;
  std::optional<std::uint64_t> expert;
  Half half = Half::kBoth;
};

const Family& require_family(const Config& config) {
  if (config.family != nullptr && config.family->gguf_keys != nullptr) return *config.family;
  if (!config.root)
    fail("there is no readable config.json beside the weights, so the family is unknown. Put it there.");
  std::vector<std::string> known;
  for (const Family& family : all_families()) {
    if (family.gguf_keys != nullptr) known.emplace_back(family.model_type);
  }
  fail(
      "weigh cannot convert the model type '{}'; it converts {}. Make a GGUF with llama.cpp's converter, and "
      "quantize that.",
      config.model_type, join(known, ", "));
}

// A view lists the rows that it reorders, which a config of a few bytes could
// make gigabytes. Llama 3.1 405B lists 2.2 million.
void require_few_rows(const Config& config, std::uint64_t rows) {
  constexpr std::uint64_t kMaxReorderedRows = 16'000'000;
  if (rows > kMaxReorderedRows)
    fail("{} implies more than the limit of {} rows to reorder. Mend the config.", config.text.where(),
         format_exact(kMaxReorderedRows));
}

std::string block_prefix(std::int32_t layer) {
  return layer == kNoLayer ? "" : fmt::format("blk.{}.", layer);
}

void apply_rules(const Model& model, const Weight& implied, std::uint32_t index, Layout& layout,
                 std::uint64_t& listed) {
  std::string_view stem = implied.name;
  const std::string_view suffix = stem.ends_with(".weight") ? ".weight"
                                  : stem.ends_with(".bias") ? ".bias"
                                                            : "";
  stem.remove_suffix(suffix.size());
  const std::int32_t layer = implied.role.layer;
  if (layer != kNoLayer) stem.remove_prefix(stem.find('.', implied.role.stack_length + 1));
  if (stem.starts_with("model.")) stem.remove_prefix(std::string_view("model.").size());
  const std::string source = (layer == kNoLayer ? "" : "N") + std::string(stem);

  const Shape& shape = model.weights[index].shape;
  const std::size_t before = layout.tensors.size();
  for (const TensorRule& rule : model.config.family->rules) {
    if (rule.source != source || row_length(shape) != row_length(implied.shape)) continue;
    View view{implied.shape, {{index, 0, row_count(shape)}}};
    if (rule.transform != nullptr) {
      // Tables such as the embedding are at most scaled or trimmed.
      if (layer != kNoLayer) require_few_rows(model.config, listed + std::ranges::max(view.shape));
      rule.transform(model.config, view);
      listed += view.row_order.size() + view.column_order.size();
    }
    layout.tensors.push_back(
        {fmt::format("{}{}{}", block_prefix(layer), rule.target, suffix), layer, std::move(view)});
  }
  if (layout.tensors.size() == before) {
    fail("tensor {} {} has no form in GGUF's {} architecture. Start from the model's original release.",
         model.weights[index].name, format_shape(shape), layout.architecture);
  }
}

std::vector<std::uint32_t> every_other(std::uint64_t count, Half half) {
  std::vector<std::uint32_t> order(count);
  for (std::uint32_t i = 0; i < count; ++i) order[i] = 2 * i + (half == Half::kUp ? 1 : 0);
  return order;
}

// All experts' gate, up or down matrices as one tensor of `shape`, [experts, outputs, inputs]. `parts` are
// stored for each expert or stacked, and with gate and up apart or fused.
View stack_experts(const Model& model, std::span<const StoredPart> parts, Half half, const Shape& shape) {
  const Weight& first = model.weights[parts.front().weight];
  const bool is_fused = half != Half::kBoth && parts.front().half == Half::kBoth;
  const bool interleaves = model.config.family->expert_order == ExpertOrder::kInterleaved;
  View view{shape};
  view.transposed = interleaves && !first.name.ends_with(".weight") && first.packing.scheme != Scheme::kMxfp4;
  if (is_fused && interleaves) view.row_order = every_other(shape[1], half);

  const std::uint64_t stored_outputs = shape[1] * (is_fused ? 2 : 1);
  const std::uint64_t stored_rows = view.transposed ? shape[2] : stored_outputs;
  const bool takes_half = is_fused && !interleaves;
  view.pieces.resize(shape[0]);
  for (const StoredPart& part : parts) {
    if (part.half != half && !is_fused) continue;
    const Weight& weight = model.weights[part.weight];
    if (row_length(weight.shape) != (view.transposed ? stored_outputs : shape[2])) {
      fail(
          "the experts in {} {} are in an order that weigh does not know. Start from the model's original "
          "release.",
          weight.name, format_shape(weight.shape));
    }
    for (std::uint64_t i = 0; i < (part.expert ? 1 : shape[0]); ++i) {
      view.pieces[part.expert.value_or(i)] = {
          part.weight, i * stored_rows + (takes_half && half == Half::kUp ? shape[1] : 0),
          takes_half ? shape[1] : stored_rows};
    }
  }
  return view;
}

// The same for their biases, [experts, outputs].
View stack_biases(std::span<const StoredPart> parts, Half half, const Shape& shape) {
  View view{shape};
  view.pieces.resize(parts.front().expert ? shape[0] : 1);
  for (const StoredPart& part : parts) {
    if (part.half != half && part.half != Half::kBoth) continue;
    view.pieces[part.expert.value_or(0)] = {part.weight, 0, shape[0] / view.pieces.size()};
  }
  if (half != parts.front().half && parts.front().half == Half::kBoth)
    view.column_order = every_other(shape[1], half);
  return view;
}

void add_experts(const Model& model, const Weight& implied, std::span<const StoredPart> parts, Layout& layout,
                 std::uint64_t& listed) {
  Shape shape = implied.shape;
  const bool is_bias = shape.size() == 2;
  if (!is_bias && model.config.family->expert_order == ExpertOrder::kInterleaved)
    std::swap(shape[1], shape[2]);
  const bool is_reordered = is_bias || model.config.family->expert_order == ExpertOrder::kInterleaved;
  if (is_reordered) require_few_rows(model.config, listed += shape[1]);
  const auto add = [&](std::string_view matrix, Half half) {
    const std::int32_t layer = implied.role.layer;
    layout.tensors.push_back(
        {fmt::format("{}ffn_{}_exps.{}", block_prefix(layer), matrix, is_bias ? "bias" : "weight"), layer,
         is_bias ? stack_biases(parts, half, shape) : stack_experts(model, parts, half, shape)});
  };
  if (!contains(implied.name, "gate_up_proj")) return add("down", Half::kBoth);
  shape[1] /= 2;
  add("gate", Half::kGate);
  add("up", Half::kUp);
}

}  // namespace

void require_formula_agrees(const Model& model, std::vector<std::string>& warnings) {
  if (model.checkpoint.format == Format::kFormula) return;
  const FormulaCheck check = compare_with_formula(model);
  if (check.status == FormulaStatus::kBadConfig) fail("{}", check.reason);
  if (check.status == FormulaStatus::kNoFormula) {
    fail("these weights cannot be converted: there is {}. Name the whole model's safetensors.", check.reason);
  }
  for (const Weight& weight : model.weights) {
    // The counts agree, but the rows of queries and keys are in another order.
    if (is_backbone(weight.role.group) && contains(weight.name, ".wq.")) {
      fail("{} is in Meta's or Mistral's own layout. Name the weights in transformers' layout beside it.",
           weight.name);
    }
  }
  for (const TensorDifference& difference : check.differences) {
    if (difference.kind == DifferenceKind::kUnused) continue;
    if (difference.kind == DifferenceKind::kMissing && difference.name == "lm_head.weight") {
      warnings.emplace_back(
          "The config promises an output head, but none is stored. The embedding serves as one.");
      continue;
    }
    const std::string others = check.difference_count > 1
                                   ? fmt::format(" ({} tensors differ)", format_exact(check.difference_count))
                                   : "";
    fail("tensor {}{}. Check that every shard is there, and that config.json belongs to these weights.",
         describe(difference), others);
  }
}

Layout layout_from_family(const Model& model, std::span<const std::string_view> passed_over) {
  const Family& family = require_family(model.config);
  Layout layout{std::string(family.gguf_architecture)};
  require_formula_agrees(model, layout.warnings);
  GgufKeys keys(model.config, layout.keys, layout.warnings, passed_over);
  family.gguf_keys(keys);
  const Model implied = implied_model(model.config);
  std::unordered_map<std::string, std::vector<StoredPart>> parts;
  for (const Weight& weight : implied.weights) parts[address_of(weight.name).key];

  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    const Weight& weight = model.weights[index];
    const Address address = address_of(weight.name);
    const auto found = is_backbone(weight.role.group) ? parts.find(address.key) : parts.end();
    if (found == parts.end()) {
      layout.dropped.push_back({weight.name, std::string(reason_to_drop(weight.role))});
      continue;
    }
    found->second.push_back({index, address.expert, address.half});
  }
  std::uint64_t listed = 0;
  for (const Weight& weight : implied.weights) {
    const Address address = address_of(weight.name);
    const std::vector<StoredPart>& stored = parts[address.key];
    if (stored.empty()) continue;
    if (address.is_routed) {
      add_experts(model, weight, stored, layout, listed);
    } else {
      apply_rules(model, weight, stored.front().weight, layout, listed);
    }
  }
  if (family.computed_tensors == nullptr) return layout;
  for (NamedView& computed : family.computed_tensors(model.config)) {
    layout.tensors.push_back({std::move(computed.name), kNoLayer, std::move(computed.view)});
  }
  return layout;
}

}  // namespace weigh
