#include "plan/recipe/key_rules.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <set>
#include <vector>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/tokenizer/pre_tokenizer.h"

namespace weigh {
namespace {

enum class Freedom : std::uint8_t {
  kOptional,
  kRequired,  // by some architecture
  kFixed,     // it must agree with the tensors or the vocabulary
};

struct KeyRule {
  std::string_view patterns;
  Freedom freedom;
  std::optional<KeyForm> form;
  double least = -DBL_MAX;
  double most = DBL_MAX;
};

constexpr KeyForm kCountForm{ValueType::kU32};
constexpr KeyForm kRealForm{ValueType::kF32};
constexpr KeyForm kFlagForm{ValueType::kBool};
constexpr KeyForm kTextForm{ValueType::kString};

// The first that matches counts. These are for keys outside the architecture's prefix.
// clang-format off
constexpr auto kCommonRules = std::to_array<KeyRule>({
    {"split.* general.alignment general.architecture general.tensor_extra.* prism.* adapter.type tokenizer.ggml.model "
     "tokenizer.ggml.token_type_count tokenizer.ggml.precompiled_charsmap tokenizer.ggml.metaspace.*", Freedom::kFixed},
    {"tokenizer.ggml.tokens tokenizer.ggml.merges", Freedom::kRequired, KeyForm{ValueType::kString, true}},
    {"tokenizer.ggml.token_type", Freedom::kOptional, KeyForm{ValueType::kI32, true}, 0, 6},
    {"tokenizer.ggml.suppress_tokens", Freedom::kOptional, KeyForm{ValueType::kI32, true}, 0},
    {"tokenizer.ggml.scores", Freedom::kOptional, KeyForm{ValueType::kF32, true}},
    {"tokenizer.chat_templates general.tags general.languages general.datasets", Freedom::kOptional, KeyForm{ValueType::kString, true}},
    {"tokenizer.ggml.pre tokenizer.chat_template* general.name general.type general.sampling.sequence", Freedom::kOptional, kTextForm},
    {"tokenizer.ggml.add_* tokenizer.ggml.normalizer.* tokenizer.ggml.remove_extra_whitespaces "
     "tokenizer.ggml.clean_spaces tokenizer.ggml.dna_auto_tags", Freedom::kOptional, kFlagForm},
    {"*_token_id general.file_type general.quantization_version", Freedom::kOptional, kCountForm},
    {"general.sampling.mirostat", Freedom::kOptional, KeyForm{ValueType::kI32}, 0, 2},
    {"general.sampling.top_k general.sampling.penalty_last_n", Freedom::kOptional, KeyForm{ValueType::kI32}, -1},
    {"general.sampling.*", Freedom::kOptional, kRealForm},
    {"xielu.*", Freedom::kRequired}});

// These are for what follows that prefix.
constexpr auto kArchitectureRules = std::to_array<KeyRule>({
    {"context_length attention.sliding_window attention.temperature_length expert_used_count", Freedom::kRequired, kCountForm, 1, INT32_MAX},
    {"rope.scaling.original_context_length *_pixels", Freedom::kOptional, kCountForm, 1, INT32_MAX},
    {"pooling_type classifier.pooling_type", Freedom::kOptional, kCountForm, 0, 4},
    {"expert_gating_func", Freedom::kRequired, kCountForm, 1, 3},
    {"*_token_id", Freedom::kRequired, kCountForm},
    {"rope.scaling.type", Freedom::kOptional, kTextForm},
    {"classifier.output_labels", Freedom::kRequired, KeyForm{ValueType::kString, true}},
    {"attention.causal rope.scaling.finetuned", Freedom::kOptional, kFlagForm},
    {"expert_weights_norm use_parallel_residual ssm.dt_b_c_rms", Freedom::kRequired, kFlagForm},
    {"*epsilon", Freedom::kRequired, kRealForm, 0},
    {"rope.scaling.yarn_log_multiplier", Freedom::kRequired, kRealForm},
    {"rope.freq_base", Freedom::kOptional, kRealForm, 1},
    {"rope.scale_linear rope.scaling.factor", Freedom::kOptional, kRealForm, 0},
    {"*freq_base*", Freedom::kRequired, kRealForm, 1},
    {"rope.scaling.* *softcapping attention.max_alibi_bias attention.scale", Freedom::kOptional, kRealForm},
    {"*scale attention.clamp_kqv", Freedom::kRequired, kRealForm},
    {"*_count* *.count *_length* *_size* *_rank *_dim *layer* *_pattern *_interval *_feat_* *_map* *activation *_ratios "
     "*_groups *_per_group *swiglu_clamp* *_norm *_loops rope.* ssm.* kda.* ple.* attention.indexer.* hyper_connection.*", Freedom::kFixed}});
// clang-format on

// What follows the architecture's prefix; empty for a key without it.
std::string_view architecture_part(const Metadata& metadata, std::string_view key) {
  const std::string prefix = metadata.text_or("general.architecture", "") + ".";
  return key.starts_with(prefix) ? key.substr(prefix.size()) : std::string_view();
}

bool has_tensor(std::span<const std::string> tensors, std::string_view start) {
  return std::ranges::any_of(tensors, [&](const std::string& name) { return name.starts_with(start); });
}

KeyRule rule_for(const Metadata& metadata, std::string_view key) {
  const std::string_view own = architecture_part(metadata, key);
  for (const KeyRule& rule : own.empty() ? std::span<const KeyRule>(kCommonRules) : kArchitectureRules) {
    for (const std::string_view pattern : split(rule.patterns, ' ')) {
      if (matches_wildcard(pattern, own.empty() ? key : own)) return rule;
    }
  }
  const MetadataValue* stored = metadata.find(key);
  if (own.empty() || stored == nullptr) return {"", Freedom::kOptional};
  // Of a setting that is not known here, only a real number or a switch is sure to give no tensor its shape.
  const bool is_free = stored->type == ValueType::kF32 || stored->type == ValueType::kBool;
  return {"", is_free ? Freedom::kRequired : Freedom::kFixed};
}

[[noreturn]] void fail_fixed(std::string_view key) {
  fail_usage("{} describes the tensors or the vocabulary, which stay as they are. Leave it out.", key);
}

void require_in_range(std::string_view key, const MetadataValue& value, double least, double most) {
  for (std::uint64_t i = 0; i < value.count && value.type != ValueType::kString; ++i) {
    const double number = value.real_at(i).value_or(least);
    if (number < least || number > most)
      fail_usage("llama.cpp cannot run a model whose {} is {}. Give {} or more{}.", key, number, least,
                 most == DBL_MAX ? "" : fmt::format(", up to {}", most));
  }
}

void require_sound_vocabulary(const Metadata& metadata, std::string_view key, const MetadataValue& value) {
  if (key == "tokenizer.ggml.pre") require_known_pre_tokenizer(value.strings().front());
  const MetadataValue* tokens = metadata.find("tokenizer.ggml.tokens");
  if (tokens == nullptr) return;
  if ((key == "tokenizer.ggml.token_type" || key == "tokenizer.ggml.scores") && value.count != tokens->count)
    fail_usage("{} needs an item for each of the {} tokens. Give as many.", key, tokens->count);
  if (key == "tokenizer.ggml.suppress_tokens")
    require_in_range(key, value, 0, static_cast<double>(tokens->count) - 1);
  if (key != "tokenizer.ggml.tokens") return;
  std::set<std::string_view> seen;
  for (const std::string_view token : value.strings()) {
    if (!token.empty() && !seen.insert(token).second)
      fail_usage("llama.cpp cannot load a vocabulary that has '{:.60}' twice. Give each token once.", token);
  }
}

void require_sound_setting(const Metadata& metadata, std::span<const std::string> tensors,
                           std::string_view key, const MetadataValue& value) {
  constexpr std::uint64_t kRankPooling = 4;
  const std::string_view own = architecture_part(metadata, key);
  const std::string prefix(key.substr(0, key.size() - own.size()));
  if (own == "context_length" && has_tensor(tensors, "position_embd.")) fail_fixed(key);
  if (own == "classifier.output_labels" && metadata.find(key) == nullptr && value.count != 1) fail_fixed(key);
  if (own == "attention.temperature_scale" && metadata.find(key) == nullptr &&
      metadata.find(prefix + "attention.temperature_length") == nullptr)
    fail_usage("{} needs {}attention.temperature_length. Set that first.", key, prefix);
  if (own == "expert_used_count") {
    const std::uint64_t experts = metadata.count_or(prefix + "expert_count", 0);
    if (experts == 0) fail_usage("this model has no experts, so it cannot load with {}. Leave it out.", key);
    require_in_range(key, value, 1, static_cast<double>(experts));
  }
  if (own == "pooling_type" && value.count_at() == kRankPooling && !has_tensor(tensors, "cls."))
    fail_usage(
        "{}=4 ranks, and this model has no head for that. Give 0 (none), 1 (mean), 2 (CLS) or 3 (last).",
        key);
  if (own == "rope.scaling.type" &&
      std::ranges::count(split("none linear yarn longrope", ' '), value.strings().front()) == 0)
    fail_usage("llama.cpp knows no {} '{:.60}'. Choose from none, linear, yarn, longrope.", key,
               value.strings().front());
}

}  // namespace

std::optional<KeyForm> form_read_by_llama_cpp(const Metadata& metadata, std::string_view key) {
  return rule_for(metadata, key).form;
}

void require_removable(const Metadata& metadata, std::string_view key) {
  const Freedom freedom = rule_for(metadata, key).freedom;
  if (freedom == Freedom::kFixed) fail_fixed(key);
  if (freedom == Freedom::kRequired)
    fail_usage("llama.cpp cannot load every model without {}. Give it another value with --set.", key);
}

void require_settable(const Metadata& metadata, std::span<const std::string> tensors, std::string_view key,
                      const MetadataValue& value) {
  const MetadataValue* stored = metadata.find(key);
  if (stored != nullptr && *stored == value) return;
  const KeyRule rule = rule_for(metadata, key);
  if (rule.freedom == Freedom::kFixed) fail_fixed(key);
  const bool has_free_length = key.starts_with("general.") || key == "tokenizer.chat_templates" ||
                               key == "tokenizer.ggml.suppress_tokens";
  if (stored != nullptr && stored->is_array && value.is_array && !has_free_length &&
      value.count != stored->count)
    fail_usage("{} must keep its {} items. Give as many.", key, stored->count);
  require_in_range(key, value, rule.least, rule.most);
  require_sound_vocabulary(metadata, key, value);
  require_sound_setting(metadata, tensors, key, value);
}

}  // namespace weigh
