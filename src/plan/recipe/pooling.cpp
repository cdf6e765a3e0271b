#include "plan/recipe/pooling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/core/error.h"
#include "base/core/text.h"
#include "plan/recipe/card_keys.h"
#include "read/decode/view_reader.h"
#include "read/families/common/family.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

// Numbered as in GGUF.
enum class Pooling : std::uint8_t { kNone, kMean, kFirst, kLast, kRank };

constexpr std::uint64_t kMostPositionValues = 64 * kMiB;

bool has_file(const Source& source, std::string_view name) {
  if (!source.files) return false;
  const std::string path = source.folder + std::string(name);
  return source.files->list() ? std::ranges::count(*source.files->list(), path, &FileEntry::path) > 0
                              : open_whole(*source.files, {path}).front() != nullptr;
}

bool is_answering_reranker(const Source& source) {
  const Config& config = source.model.config;
  const std::string_view name = family_of(config).rerankers.name;
  return !name.empty() && config.labels().empty() &&
         contains(to_lower(short_name(source) + config.root["_name_or_path"].dump()), name);
}

// A model with one score may as well judge single texts.
bool is_said_to_take_pairs(const Source& source) {
  const JsonNode& config = source.model.config.root;
  std::vector<std::string> warnings;
  const ModelCard card = card_of(source, warnings);
  const std::string words = to_lower(short_name(source) + config["_name_or_path"].dump() + card.pipeline_tag +
                                     join(card.tags, " "));
  return config["sbert_ce_default_activation_function"] || config["sentence_transformers"] ||
         std::ranges::any_of(split("rerank ranking cross-encoder marco", ' '),
                             [&](std::string_view word) { return contains(words, word); });
}

[[noreturn]] void refuse(const JsonNode& setting) {
  fail(
      "{} is {:.100}, which llama.cpp cannot compute, so a GGUF would give other vectors. Choose a folder "
      "target, such as int8.",
      setting.where(), setting.dump());
}

Pooling pooling_in(const JsonNode& settings) {
  constexpr auto kModes = std::to_array<std::pair<std::string_view, Pooling>>({
      {"mean_tokens", Pooling::kMean},
      {"mean", Pooling::kMean},
      {"cls_token", Pooling::kFirst},
      {"cls", Pooling::kFirst},
      {"lasttoken", Pooling::kLast},
  });
  constexpr std::string_view kFlag = "pooling_mode_";
  std::vector<std::string> modes;
  const JsonNode named = settings["pooling_mode"];
  for (const JsonNode& mode : named.is_string() ? std::vector{named} : named.items())
    modes.push_back(mode.text());
  for (const std::string& key : named ? std::vector<std::string>() : settings.keys()) {
    if (key.starts_with(kFlag) && settings[key].flag_or(false)) modes.push_back(key.substr(kFlag.size()));
  }
  const auto* mode = std::ranges::find(kModes, join(modes, "+"), [](const auto& row) { return row.first; });
  if (mode == kModes.end()) refuse(settings);
  return mode->second;
}

Pooling pooling_of_modules(const Source& source, const Metadata& metadata, Layout& layout) {
  const auto open = [&](const std::string& path) {
    return open_whole(*source.files, {source.folder + path})[0];
  };
  const SourcePtr list = open("modules.json");
  // That is what sentence-transformers does with a bare model.
  Pooling pooling = Pooling::kMean;
  for (const JsonNode& module :
       (list ? JsonNode::parse(read_text(*list), list->name()) : JsonNode()).items()) {
    const std::string type = module["type"].text();
    if (type.ends_with(".Pooling")) {
      const std::string path = module["path"].text() + "/config.json";
      const JsonNode settings = read_json(open(path));
      if (!settings) fail("{} names {}, which is missing. Download that folder too.", list->name(), path);
      pooling = pooling_in(settings);
      if (!settings["include_prompt"].flag_or(true))
        layout.warnings.emplace_back(
            "This model leaves its prompt out of the pooling, which llama.cpp cannot. Texts with a prompt "
            "get other vectors.");
    } else if (!type.ends_with(".Transformer") && !type.ends_with(".Normalize")) {
      refuse(module["type"]);
    }
  }
  if (list && read_json(open("sentence_bert_config.json"))["do_lower_case"].flag_or(false) &&
      metadata.text_or("tokenizer.ggml.model", "") != "bert")
    layout.warnings.emplace_back(
        "sentence-transformers lowers all text for this model, and llama.cpp does not. Send it in lower "
        "case.");
  return pooling;
}

void add_answer_rows(const Model& model, const Metadata& metadata, Layout& layout) {
  const Weight* head = output_head(model);
  if (head == nullptr || head->role.standing == Standing::kCopy) head = token_embedding(model);
  const MetadataValue* stored = metadata.find("tokenizer.ggml.tokens");
  const std::vector<std::string_view> tokens =
      stored != nullptr ? stored->strings() : std::vector<std::string_view>();
  View view{{2, model.architecture.hidden}};
  for (const std::string_view answer : {"yes", "no"}) {
    // A dry run may have no tokenizer, and any row is as large.
    const auto id = static_cast<std::uint64_t>(std::ranges::find(tokens, answer) - tokens.begin());
    if (id > 0 && id == tokens.size())
      fail("the tokenizer has no token '{}', which this reranker answers with. Use its own tokenizer.",
           answer);
    view.pieces.push_back({static_cast<std::uint32_t>(head - model.weights.data()), id, 1});
  }
  layout.tensors.push_back({"cls.output.weight", kNoLayer, std::move(view), DType::kF32});
}

// A BERT reranker adds one vector to the query's tokens and another to the document's. llama.cpp adds the
// first to all, which wrecks the ranking. So each position takes the second as far as the document is likely
// to have begun there.
void mark_document_by_position(const Model& model, Layout& layout) {
  constexpr float kQueryGoesOn = 0.8825F;         // exp(-1 / 8), for queries of 8 tokens on average
  constexpr std::uint64_t kFirstQueryTokens = 2;  // with the one that opens the pair
  const auto view_of = [&](std::string_view name) -> View& {
    return std::ranges::find(layout.tensors, name, &OutputTensor::name)->view;
  };
  const auto values_of = [&](const View& view) {
    require_readable(model, view);
    std::vector<float> values(element_count(view.shape));
    read_view(model, view, {0, row_count(view.shape)}, values);
    return values;
  };
  View& positions = view_of("position_embd.weight");
  const View& marks = view_of("token_types.weight");
  if (element_count(positions.shape) + element_count(marks.shape) > kMostPositionValues)
    fail("{} gives positions of more than the limit of {} values. Mend the config.",
         model.config.root.where(), kMostPositionValues);
  const std::vector<float> types = values_of(marks);
  positions = {.shape = positions.shape, .constants = values_of(positions)};
  const std::uint64_t width = row_length(positions.shape);
  float query_share = 1;
  for (std::uint64_t position = kFirstQueryTokens + 1; position < positions.shape.front(); ++position) {
    query_share *= kQueryGoesOn;
    for (std::uint64_t i = 0; i < width; ++i)
      positions.constants[position * width + i] += (1 - query_share) * (types[width + i] - types[i]);
  }
  layout.warnings.emplace_back(
      "llama.cpp cannot mark where this reranker's query ends, so the file marks the document by position. "
      "Scores differ a little from the original's, and close documents may change places.");
}

ModelUse use_of_gguf(const Model& model) {
  const Metadata& metadata = model.checkpoint.metadata;
  const std::string& name = model.architecture.name;
  const auto pooling = static_cast<Pooling>(metadata.count_or(name + ".pooling_type", 0));
  const bool has_head = std::ranges::any_of(model.weights, [](const Weight& weight) {
    return weight.name == "cls.output.weight" || weight.name == "cls.weight";
  });
  if (!has_head)
    return pooling != Pooling::kNone || model.architecture.traits.is_plain_encoder ? ModelUse::kEmbed
                                                                                   : ModelUse::kGenerate;
  const MetadataValue* labels = metadata.find(name + ".classifier.output_labels");
  const bool ranks = labels == nullptr || labels->count == 1 ||
                     labels->strings() == std::vector<std::string_view>{"yes", "no"};
  return ranks ? ModelUse::kRank : ModelUse::kClassify;
}

}  // namespace

ModelUse use_of(const Source& source) {
  const Model& model = source.model;
  if (model.checkpoint.format == Format::kGguf) return use_of_gguf(model);
  const std::size_t labels = model.config.labels().size();
  if (labels == 1 || is_answering_reranker(source)) return ModelUse::kRank;
  if (labels > 1) return ModelUse::kClassify;
  return model.config.traits.is_plain_encoder || has_file(source, "modules.json") ? ModelUse::kEmbed
                                                                                  : ModelUse::kGenerate;
}

std::string_view server_flag(ModelUse use) {
  return use == ModelUse::kGenerate ? "" : use == ModelUse::kRank ? " --reranking" : " --embeddings";
}

void add_pooling(const Source& source, Layout& layout, Metadata& metadata) {
  const ModelUse use = use_of(source);
  if (use == ModelUse::kGenerate) return;
  const auto set = [&](const char* key, const MetadataValue& value) {
    for (Metadata* keys : {&layout.keys, &metadata})
      keys->set(fmt::format("{}.{}", layout.architecture, key), value);
  };
  const Pooling pooling =
      use == ModelUse::kEmbed ? pooling_of_modules(source, metadata, layout) : Pooling::kRank;
  set("pooling_type", MetadataValue::u32(static_cast<std::uint32_t>(pooling)));
  if (use == ModelUse::kEmbed) return;
  const Config& config = source.model.config;
  const bool answers = use == ModelUse::kRank && !config.traits.is_plain_encoder;
  set("classifier.output_labels",
      MetadataValue::array(answers ? std::vector<std::string>{"yes", "no"} : config.labels()));
  if (config.traits.marks_second_text && figure_or_zero(config["type_vocab_size"]) > 1) {
    if (use == ModelUse::kRank && is_said_to_take_pairs(source)) {
      mark_document_by_position(source.model, layout);
    } else {
      layout.warnings.emplace_back(
          "llama.cpp cannot mark the second text of a pair, so only single texts get the original's scores.");
    }
  }
  if (!is_answering_reranker(source)) return;
  add_answer_rows(source.model, metadata, layout);
  metadata.set("tokenizer.chat_template.rerank", MetadataValue::string(family_of(config).rerankers.prompt));
  metadata.set("tokenizer.chat_templates", MetadataValue::array(std::vector<std::string>{"rerank"}));
}

}  // namespace weigh
