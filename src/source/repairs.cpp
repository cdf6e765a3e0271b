#include "source/repairs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "families/common/family.h"
#include "families/common/interpret.h"

namespace weigh {
namespace {

constexpr auto kInnerWrappers = std::to_array<std::string_view>(
    {"_orig_mod.", "_checkpoint_wrapped_module.", "_fsdp_wrapped_module.", "base_layer."});

std::string without_inner_wrappers(const std::string& name) {
  std::string dotted = "." + name;
  for (const std::string_view wrapper : kInnerWrappers) {
    if (contains(dotted, wrapper)) dotted = replace_all(dotted, "." + std::string(wrapper), ".");
  }
  return dotted.substr(1);
}

// Empty unless it starts every name.
std::string_view outer_wrapper(const std::vector<StoredTensor>& tensors) {
  const auto starts = [&](std::string_view prefix) {
    return static_cast<std::size_t>(std::ranges::count_if(
        tensors, [&](const StoredTensor& tensor) { return tensor.name.starts_with(prefix); }));
  };
  for (const std::string_view prefix : {"module.", "_forward_module.", "base_model."}) {
    if (!tensors.empty() && starts(prefix) == tensors.size()) return prefix;
  }
  return starts("model.model.") + starts("model.transformer.") > 0 && starts("model.") == tensors.size()
             ? "model."
             : "";
}

// safetensors' save_model keeps one name of a shared tensor, and it may be the head's.
void take_embedding_from_head(Model& model, const Weight& head) {
  const Model implied = implied_model(model.config);
  const Weight* embedding = token_embedding(implied);
  if (embedding == nullptr || model.config.root["text_config"]) return;
  const std::string from = head.name.substr(0, head.name.rfind('.'));
  const std::string to =
      std::string(model.config.family->folder.prefix) + embedding->name.substr(0, embedding->name.rfind('.'));
  rename_tensors(model, [&](const std::string& name) {
    return std::vector{name.starts_with(from + ".") ? to + name.substr(from.size()) : name};
  });
}

}  // namespace

void drop_trainer_prefixes(Model& model) {
  if (model.checkpoint.format == Format::kGguf) return;
  const auto is_wrapped = [](const StoredTensor& tensor) {
    return without_inner_wrappers(tensor.name) != tensor.name;
  };
  if (std::ranges::any_of(model.checkpoint.tensors, is_wrapped))
    rename_tensors(model, [](const std::string& name) { return std::vector{without_inner_wrappers(name)}; });
  for (std::string_view prefix; !(prefix = outer_wrapper(model.checkpoint.tensors)).empty();)
    rename_tensors(model, [&](const std::string& name) { return std::vector{name.substr(prefix.size())}; });
}

void settle_tying(Model& model, Thoroughness thoroughness, const Monitor& monitor,
                  std::vector<std::string>& warnings) {
  if (!model.config.root || model.checkpoint.files.empty()) return;
  const Weight* embedding = token_embedding(model);
  const Weight* head = output_head(model);
  const bool is_known = model.config.family != nullptr && model.config.writes_text();
  if (embedding == nullptr) {
    if (head != nullptr && is_known && model.config.tied()) take_embedding_from_head(model, *head);
    return;
  }
  const auto set_standing = [&](const Weight* weight, Standing standing) {
    model.weights[weight - model.weights.data()].role.standing = standing;
  };
  const bool has_other_head = std::ranges::any_of(
      model.weights, [](const Weight& weight) { return weight.role.group == Group::kOutputHead; });
  if (head == nullptr) {
    if (!is_known || has_other_head || model.config.tied()) return;
    edit_config(model, "tie_word_embeddings", "true");
    warnings.emplace_back(
        "The config promises an output head, but none is stored. The embedding serves as one.");
    return;
  }
  // In a PyTorch file either may be a second name for the other.
  set_standing(embedding, Standing::kParameter);
  const bool is_copy =
      model.config.tied() && have_same_values(model, *head, *embedding, thoroughness, monitor);
  set_standing(head, is_copy ? Standing::kCopy : Standing::kParameter);
  if (is_copy || !model.config.tied()) return;
  edit_config(model, "tie_word_embeddings", "false");
  warnings.push_back(
      fmt::format("The config ties the head to the embedding, but {} holds other values. It is kept, and the "
                  "two are untied.",
                  head->name));
}

}  // namespace weigh
