#include "decode/adapter.h"

#include <array>
#include <cmath>
#include <unordered_map>

#include "core/error.h"
#include "core/pattern.h"
#include "core/text.h"
#include "model/addresses.h"

namespace weigh {
namespace {

enum class Member : std::uint8_t { kWhole, kDown, kUp, kMagnitude };

struct AdapterName {
  std::string weight;  // the one that it changes
  Member member = Member::kWhole;
  bool is_embedding = false;
};

AdapterName read_name(std::string_view stored) {
  constexpr auto kEndings = std::to_array<std::pair<std::string_view, Member>>(
      {{".lora_A.weight", Member::kDown},
       {".lora_B.weight", Member::kUp},
       {".lora_embedding_A", Member::kDown},
       {".lora_embedding_B", Member::kUp},
       {".lora_magnitude_vector", Member::kMagnitude},
       {".lora_magnitude_vector.weight", Member::kMagnitude}});
  const std::string name = replace_all(replace_all(stored, ".base_layer.", "."), ".default", "");
  for (const auto& [ending, member] : kEndings) {
    if (name.ends_with(ending))
      return {name.substr(0, name.size() - ending.size()) + ".weight", member, contains(ending, "embedding")};
  }
  return {name};
}

std::string key_of(std::string_view name) {
  const Address address = address_of(name);
  return fmt::format("{} {} {}", address.key, address.expert.value_or(UINT64_MAX),
                     static_cast<int>(address.half));
}

double scale_of(const JsonNode& settings, std::string_view weight, std::uint64_t rank) {
  JsonNode alpha = settings["lora_alpha"];
  const std::string module = replace_all(weight.substr(0, weight.rfind('.')), "base_model.model.", "");
  for (const std::string& key : settings["alpha_pattern"].keys()) {
    if (Pattern("^(.*\\.)?(" + key + ")$", settings.where()).is_found_in(module))
      alpha = settings["alpha_pattern"][key];
  }
  const auto size = static_cast<double>(rank);
  return alpha.real_or(8) / (settings["use_rslora"].flag_or(false) ? std::sqrt(size) : size);
}

void complete(const Model& model, const Weight& weight, const JsonNode& settings, Update& update) {
  if (update.down == kNoTensor || update.up == kNoTensor)
    fail("the adapter has only half of its pair for {}. Save it again.", weight.name);
  const StoredTensor& down = model.checkpoint.tensors[update.down];
  const Shape& up = model.checkpoint.tensors[update.up].shape;
  const std::uint64_t rank = row_length(up);
  const Shape product = {row_count(up), row_length(down.shape)};
  const bool fits = rank > 0 && rank == row_count(down.shape) &&
                    weight.shape == (update.is_transposed ? Shape{product[1], product[0]} : product);
  if (!fits) {
    fail(
        "the adapter's change to {} is {}, but that weight is {}. Name the model that the adapter was "
        "trained on.",
        weight.name, format_shape(product), format_shape(weight.shape));
  }
  if (update.magnitude != kNoTensor &&
      (update.is_transposed ||
       element_count(model.checkpoint.tensors[update.magnitude].shape) != product[0])) {
    fail("weigh merges DoRA only into linear layers, and {} is none. Merge this adapter with PEFT.",
         weight.name);
  }
  update.scale = static_cast<float>(scale_of(settings, read_name(down.name).weight, rank));
}

void require_lora(const JsonNode& settings) {
  if (const std::string type = settings["peft_type"].text_or(""); type != "LORA") {
    fail("{} is '{}', and weigh merges only LORA. Merge this adapter with PEFT.",
         settings["peft_type"].where(), type);
  }
  for (const char* key : {"layer_replication", "alora_invocation_tokens", "target_parameters"}) {
    if (!settings[key].items().empty())
      fail("{} is set, which weigh cannot merge. Merge this adapter with PEFT.", settings[key].where());
  }
}

}  // namespace

void attach_adapter(Model& model, const Checkpoint& adapter, const JsonNode& settings) {
  require_lora(settings);
  std::unordered_map<std::string, Weight*> weights;
  for (Weight& weight : model.weights) {
    if (weight.role.standing == Standing::kParameter) weights.emplace(key_of(weight.name), &weight);
  }
  Checkpoint& checkpoint = model.checkpoint;
  const auto first_file = static_cast<std::uint32_t>(checkpoint.files.size());
  checkpoint.files.insert(checkpoint.files.end(), adapter.files.begin(), adapter.files.end());
  checkpoint.strides.insert(adapter.strides.begin(), adapter.strides.end());
  std::map<Weight*, Update> updates;
  for (const StoredTensor& tensor : adapter.tensors) {
    const AdapterName name = read_name(tensor.name);
    const auto found = weights.find(key_of(name.weight));
    if (found == weights.end()) {
      fail("the adapter's {} changes {}. Name the model that it was trained on, or merge it with PEFT.",
           tensor.name,
           contains(name.weight, "lm_head") ? "a head that this model ties to its embedding"
                                            : "no weight of this model");
    }
    Weight& weight = *found->second;
    const auto index = static_cast<std::uint32_t>(checkpoint.tensors.size());
    checkpoint.tensors.push_back(tensor);
    checkpoint.tensors.back().file += first_file;
    if (name.member == Member::kWhole) {
      if (tensor.shape != weight.shape) {
        fail("the adapter makes {} {} instead of {}. Merge it with PEFT, after resizing the model.",
             weight.name, format_shape(tensor.shape), format_shape(weight.shape));
      }
      weight.tensor = index;
      weight.packing = {};
      continue;
    }
    Update& update = updates[&weight];
    if (name.member == Member::kDown) update.down = index;
    if (name.member == Member::kUp) update.up = index;
    if (name.member == Member::kMagnitude) update.magnitude = index;
    update.is_transposed |=
        name.is_embedding || (settings["fan_in_fan_out"].flag_or(false) && weight.role.layer != kNoLayer);
  }
  for (auto& [weight, update] : updates) {
    complete(model, *weight, settings, update);
    weight->update = std::make_unique<const Update>(update);
  }
}

}  // namespace weigh
