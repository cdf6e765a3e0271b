#include "read/source/sentence_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/words.h"
#include "read/formats/side_files.h"
#include "read/source/sentence_files.h"

namespace weigh {
namespace {

std::string class_name(const std::string& path) { return path.substr(path.rfind('.') + 1); }

class ModuleReader {
 public:
  explicit ModuleReader(const Source& source) : source_(source) {}

  SentenceModel read() {
    const std::vector<JsonNode> modules = read_module_list(*source_.files, source_.folder);
    if (modules.empty()) return {};
    model_.has_modules = true;
    model_.settings = json_at("config_sentence_transformers.json");
    expect_keys(model_.settings,
                "__version__ model_type prompts default_prompt_name similarity_fn_name truncate_dim "
                "activation_fn keep_in_fp32_modules requirements");
    expect(model_.settings["model_type"], "SentenceTransformer CrossEncoder");
    read_transformer(modules.front());
    for (const JsonNode& module : std::span(modules).subspan(1)) read_module(module);
    const bool has_end = model_.pooling != Pooling::kNone || model_.answers ||
                         (modules.size() == 1 && !source_.model.config.labels().empty());
    if (!has_end && model_.obstacle.empty())
      model_.obstacle = modules.front().where() + " is followed by no pooling";
    const bool keeps_lengths = model_.settings["similarity_fn_name"].text_or("cosine") != "cosine";
    if (rescaler_ && !model_.normalizes && (keeps_lengths || model_.gives_scores)) refuse(rescaler_);
    return std::move(model_);
  }

 private:
  JsonNode json_at(const std::string& path) const {
    return read_json(open_whole(*source_.files, {source_.folder + path}).front());
  }

  JsonNode settings_of(const JsonNode& module) const {
    const std::string path = module["path"].text() + "/config.json";
    JsonNode settings = json_at(path);
    if (!settings) fail("{} names {}, which is missing. Download that folder too.", module.where(), path);
    return settings;
  }

  void refuse(const JsonNode& setting) {
    if (model_.obstacle.empty())
      model_.obstacle = fmt::format("{} is {:.200}", setting.where(), setting.dump());
  }

  void expect(const JsonNode& setting, std::string_view values) {
    if (setting && !is_among(setting.text(), values)) refuse(setting);
  }

  void add_unknown(const JsonNode& setting) {
    model_.unknowns.push_back(fmt::format("{} is {:.60}", setting.where(), setting.dump()));
  }

  void expect_keys(const JsonNode& settings, std::string_view known) {
    for (const std::string& key : settings.keys()) {
      if (settings[key] && !is_among(key, known) && !is_among(settings[key].dump(), R"(false {} [] "")"))
        add_unknown(settings[key]);
    }
  }

  // Empty for a module of the model's own code, whatever it calls itself.
  static std::string kind_of(const JsonNode& module) {
    const std::string type = module["type"].text();
    return type.starts_with("sentence_transformers.") ? class_name(type) : "";
  }

  void read_transformer(const JsonNode& module) {
    if (kind_of(module) != "Transformer") refuse(module["type"]);
    if (!is_among(module["path"].text_or(""), " . ./")) refuse(module["path"]);
    const JsonNode settings = model_.transformer = read_transformer_settings(*source_.files, source_.folder);
    expect_keys(
        settings,
        "max_seq_length do_lower_case transformer_task modality_config module_output_name "
        "backend unpad_inputs processing_kwargs model_args model_kwargs tokenizer_args processor_kwargs "
        "config_args config_kwargs");
    expect(settings["transformer_task"], "feature-extraction sequence-classification text-generation");
    expect(settings["module_output_name"], "token_embeddings scores causal_logits");
    expect_keys(settings.first_of({"model_args", "model_kwargs"}),
                "dtype torch_dtype attn_implementation trust_remote_code device_map low_cpu_mem_usage "
                "use_safetensors add_pooling_layer");
    // Whether transformers takes any other depends on the config's class.
    const JsonNode for_config = settings.first_of({"config_args", "config_kwargs"});
    for (const std::string& key : for_config.keys()) {
      if (!source_.model.config.text.has(key) &&
          !is_among(key, "trust_remote_code use_cache dtype torch_dtype attn_implementation"))
        add_unknown(for_config[key]);
    }
    const JsonNode for_tokenizer = settings.first_of({"tokenizer_args", "processor_kwargs"});
    expect_keys(for_tokenizer,
                "model_max_length padding_side truncation_side trust_remote_code use_fast do_lower_case "
                "strip_accents add_bos_token add_eos_token bos_token eos_token pad_token chat_template "
                "clean_up_tokenization_spaces");
    const JsonNode processing = settings["processing_kwargs"];
    expect_keys(processing, "text common chat_template image audio video");
    for (const char* part : {"text", "common"}) {
      expect_keys(processing[part],
                  "max_length padding truncation padding_side return_tensors "
                  "pad_to_multiple_of logits_to_keep add_special_tokens");
    }
    const JsonNode route = settings["modality_config"].first_of({"message", "text"});
    model_.uses_chat_template = settings["modality_config"].has("message");
    expect(route["method"], "forward");
    if (const JsonNode output = route["method_output_name"];
        output && !is_among(output.dump(), R"("last_hidden_state" "logits")"))
      refuse(output);
    for (const JsonNode& length :
         {processing["text"]["max_length"], for_tokenizer["model_max_length"], settings["max_seq_length"],
          json_at("tokenizer_config.json")["model_max_length"]}) {
      if (model_.max_tokens == 0) model_.max_tokens = figure_or_zero(length);
    }
  }

  void read_module(const JsonNode& module) {
    const std::string kind = kind_of(module);
    const bool is_pooled = model_.pooling != Pooling::kNone;
    const std::string task = model_.transformer["transformer_task"].text_or("feature-extraction");
    if (kind == "Pooling" && !is_pooled && task == "feature-extraction") {
      read_pooling(settings_of(module));
    } else if (kind == "Dense" && is_pooled && !model_.gives_scores) {
      read_dense(module);
    } else if (kind == "Normalize" && is_pooled && !model_.gives_scores) {
      const JsonNode settings = json_at(module["path"].text_or("") + "/config.json");
      if (!module["path"].text_or("").empty()) {
        expect_keys(settings, "module_input_name module_output_name");
        for (const char* end : {"module_input_name", "module_output_name"})
          expect(settings[end], "sentence_embedding");
      }
      model_.normalizes = true;
      rescaler_ = module["type"];
    } else if (kind == "LogitScore" && task == "text-generation" && !model_.gives_scores) {
      model_.answers = settings_of(module);
      model_.gives_scores = true;
      expect_keys(model_.answers, "true_token_id false_token_id module_input_name");
      expect(model_.answers["module_input_name"], "causal_logits");
    } else if (kind != "Dropout") {
      refuse(module["type"]);
    }
  }

  void read_pooling(const JsonNode& settings) {
    // The mean times the root of the count differs only in its length.
    constexpr auto kModes = std::to_array<std::pair<std::string_view, Pooling>>({
        {"", Pooling::kMean},
        {"mean_tokens", Pooling::kMean},
        {"mean", Pooling::kMean},
        {"mean_sqrt_len_tokens", Pooling::kMean},
        {"cls_token", Pooling::kFirst},
        {"cls", Pooling::kFirst},
        {"lasttoken", Pooling::kLast},
    });
    constexpr std::string_view kFlag = "pooling_mode_";
    std::string known = "pooling_mode include_prompt embedding_dimension word_embedding_dimension";
    std::vector<std::string> modes;
    const JsonNode named = settings["pooling_mode"];
    for (const JsonNode& mode : named.is_string() ? std::vector{named} : named.items())
      modes.push_back(mode.text());
    for (const std::string& key : settings.keys()) {
      if (!key.starts_with(kFlag)) continue;
      known += " " + key;
      if (!named && settings[key].flag_or(false)) modes.push_back(key.substr(kFlag.size()));
    }
    expect_keys(settings, known);
    const auto* mode = std::ranges::find(kModes, join(modes, "+"), [](const auto& row) { return row.first; });
    model_.pooling_settings = settings;
    model_.pooling = mode == kModes.end() ? Pooling::kMean : mode->second;
    if (mode == kModes.end() && model_.obstacle.empty())
      model_.obstacle = fmt::format("{} pools by {:.200}", settings.where(), join(modes, " and "));
    if (contains(join(modes, ""), "sqrt")) rescaler_ = settings;
  }

  void read_dense(const JsonNode& module) {
    const JsonNode settings = settings_of(module);
    expect_keys(settings,
                "in_features out_features bias activation_function module_input_name "
                "module_output_name use_residual");
    expect(settings["module_input_name"], "sentence_embedding");
    expect(settings["module_output_name"], "sentence_embedding scores");
    const std::string activation = settings["activation_function"].text_or("torch.nn.Tanh");
    if (!activation.starts_with("torch.") || !is_among(class_name(activation), "Identity Tanh"))
      refuse(settings["activation_function"]);
    const DenseModule& dense = model_.dense.emplace_back(
        DenseModule{source_.folder + module["path"].text() + "/", settings, settings["in_features"].count(),
                    settings["out_features"].count(), settings["bias"].flag_or(true),
                    class_name(activation) == "Tanh", settings["use_residual"].flag_or(false)});
    // Only a plain product keeps the direction of an input whose length llama.cpp has not changed.
    if (rescaler_ && (dense.has_bias || dense.has_tanh)) refuse(rescaler_);
    model_.normalizes = false;
    model_.gives_scores = settings["module_output_name"].text_or("") == "scores";
  }

  const Source& source_;
  SentenceModel model_;
  JsonNode rescaler_;  // the last step that changed the vector's length
};

}  // namespace

SentenceModel read_sentence_model(const Source& source) {
  return source.files && !is_gguf(source.model) ? ModuleReader(source).read() : SentenceModel();
}

}  // namespace weigh
