#include "read/adapter/changes.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

struct Ending {
  std::string_view text;
  std::uint32_t Change::* member;
};

constexpr auto kEndings = std::to_array<Ending>({
    {".lora_A.weight", &Change::down},
    {".lora_B.weight", &Change::up},
    {".lora_B.bias", &Change::up_bias},
    {".lora_embedding_A", &Change::down},
    {".lora_embedding_B", &Change::up},
    {".lora_magnitude_vector", &Change::magnitude},
    {".lora_magnitude_vector.weight", &Change::magnitude},
    {".trainable_tokens_delta", &Change::token_rows},
    {".lora_a", &Change::down},
    {".lora_b", &Change::up},
    {".m", &Change::magnitude},
});

// What PEFT's wrappers, and the trainer's, put into a name.
std::string unwrapped(std::string_view stored) {
  constexpr auto kWrappers = std::to_array<std::string_view>(
      {"default", "base_layer", "token_adapter", "modules_to_save", "original_module", "_orig_mod",
       "_checkpoint_wrapped_module", "_fsdp_wrapped_module"});
  std::vector<std::string> words;
  for (const std::string_view word : split(stored, '.')) {
    if (std::ranges::count(kWrappers, word) == 0) words.emplace_back(word);
  }
  return replace_all(join(words, "."), "base_model.model.", "");
}

// PEFT wraps a module of fused experts once for each of its parameters that is trained, the first one
// innermost.
std::string trained_parameter(const Adapter& adapter, const std::string& module, std::string_view stored) {
  std::vector<std::string> trained;
  for (const char* parameter : {".gate_up_proj", ".down_proj"}) {
    if (std::ranges::any_of(adapter.settings["target_parameters"].items(), [&](const JsonNode& name) {
          return names_module(name.text(), module + parameter);
        }))
      trained.push_back(module + parameter);
  }
  const auto depth = static_cast<std::size_t>(std::ranges::count(split(stored, '.'), "base_layer"));
  if (depth >= trained.size())
    fail(
        "weigh cannot tell which of the experts' parameters the adapter's {} changes. Merge this adapter "
        "with PEFT.",
        stored);
  return trained[trained.size() - 1 - depth];
}

bool is_trained_copy(const Adapter& adapter, std::string_view stored, std::string_view name) {
  if (adapter.is_mlx() || contains(stored, ".original_module.")) return false;
  return std::ranges::any_of(adapter.settings["modules_to_save"].items(),
                             [&](const JsonNode& saved) { return contains(name, saved.text() + "."); });
}

}  // namespace

std::map<std::string, Change> read_changes(const Adapter& adapter) {
  std::map<std::string, Change> changes;
  for (std::uint32_t index = 0; index < adapter.checkpoint.tensors.size(); ++index) {
    const std::string& stored = adapter.checkpoint.tensors[index].name;
    // These serve only the training.
    if (contains(stored, ".lora_velora_") || contains(stored, ".lora_monteclora_")) continue;
    const std::string name = unwrapped(stored);
    const auto* ending =
        std::ranges::find_if(kEndings, [&](const Ending& row) { return name.ends_with(row.text); });
    if (ending == kEndings.end()) {
      changes[name].*(is_trained_copy(adapter, stored, name) ? &Change::whole : &Change::base) = index;
      continue;
    }
    const std::string module = name.substr(0, name.size() - ending->text.size());
    Change& change = changes[module.ends_with(".experts") ? trained_parameter(adapter, module, stored)
                                                          : module + ".weight"];
    change.*(ending->member) = index;
    change.is_embedding |= contains(ending->text, "embedding");
  }
  return changes;
}

bool names_module(std::string_view name, std::string_view module) {
  return module == name || (module.ends_with(name) && module[module.size() - name.size() - 1] == '.');
}

std::string_view module_of(std::string_view weight) {
  return weight.ends_with(".weight") ? weight.substr(0, weight.rfind('.')) : weight;
}

}  // namespace weigh
