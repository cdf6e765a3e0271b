#include "plan/recipe/pooling.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"
#include "plan/recipe/dense_modules.h"
#include "plan/recipe/document_mark.h"
#include "plan/recipe/input_norms.h"
#include "plan/recipe/text_keys.h"
#include "plan/recipe/usage.h"
#include "read/families/common/dense_slots.h"
#include "read/families/common/family.h"
#include "read/source/sentence_model.h"
#include "read/source/text_frame.h"

namespace weigh {
namespace {

bool is_answering_reranker(const Source& source) {
  const Config& config = source.model.config;
  const std::string_view name = family_of(config).rerankers.name;
  return !name.empty() && config.labels().empty() &&
         contains(to_lower(short_name(source) + config.root["_name_or_path"].dump()), name);
}

// transformers follows the first key. Only a model's own code follows the second, outside Gemma.
bool attends_both_ways(const Config& config) {
  return !flag_or(config["is_causal"], /*fallback=*/true) ||
         (config.root["auto_map"] && flag_or(config["use_bidirectional_attention"], /*fallback=*/false));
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
  // A head may stand for an embedder's Dense modules.
  if (metadata.find(name + ".embedding_length_out") != nullptr) return ModelUse::kEmbed;
  const MetadataValue* labels = metadata.find(name + ".classifier.output_labels");
  const bool ranks = labels == nullptr || labels->count == 1 ||
                     labels->strings() == std::vector<std::string_view>{"yes", "no"};
  return ranks ? ModelUse::kRank : ModelUse::kClassify;
}

ModelUse use_of_original(const Source& source, const SentenceModel& modules) {
  const Config& config = source.model.config;
  if (modules.gives_scores)
    return modules.dense.empty() || modules.dense.back().outputs == 1 ? ModelUse::kRank : ModelUse::kClassify;
  if (modules.pooling != Pooling::kNone) return ModelUse::kEmbed;
  const std::size_t labels = config.labels().size();
  if (labels == 1 || is_answering_reranker(source)) return ModelUse::kRank;
  if (labels > 1) return ModelUse::kClassify;
  return config.traits.is_plain_encoder || modules.has_modules ||
                 !flag_or(config["is_causal"], /*fallback=*/true)
             ? ModelUse::kEmbed
             : ModelUse::kGenerate;
}

class PoolingWriter {
 public:
  PoolingWriter(const Source& source, Layout& layout, Metadata& metadata)
      : source_(source),
        config_(source.model.config),
        modules_(read_sentence_model(source)),
        use_(use_of_original(source, modules_)),
        layout_(layout),
        metadata_(metadata) {}

  void write(std::span<const std::string> sets, bool is_reference) {
    if (use_ == ModelUse::kGenerate) return;
    if (!modules_.obstacle.empty()) refuse_modules(modules_.obstacle);
    for (const std::string& setting : modules_.unknowns)
      approximate(setting + ", a setting that weigh does not know and cannot apply");
    const TextFrame frame = read_text_frame(source_, modules_);
    add_head();
    add_attention();
    // A dry run may have no tokenizer.
    if (!stored_tokens(metadata_).empty()) add_text_keys(frame);
    limit_context();
    if (use_ == ModelUse::kEmbed) describe_vectors(is_reference);
    if (use_ != ModelUse::kEmbed && config_.traits.marks_second_text && frame.marks_second_text &&
        figure_or_zero(config_["type_vocab_size"]) > 1)
      mark_document(is_reference ? 0 : assumed_query_tokens(sets));
    if (use_ == ModelUse::kRank) describe_scores();
    write_usage(usage_, metadata_);
  }

 private:
  std::string key(std::string_view name) const { return fmt::format("{}.{}", layout_.architecture, name); }
  void set(std::string_view name, const MetadataValue& value) {
    for (Metadata* keys : {&layout_.keys, &metadata_}) keys->set(key(name), value);
  }
  void set_count(std::string_view name, std::uint64_t value) {
    set(name, MetadataValue::u32(static_cast<std::uint32_t>(value)));
  }
  void approximate(std::string cause) { usage_.approximations.push_back(std::move(cause)); }
  bool answers() const { return use_ == ModelUse::kRank && dense_slot_of(layout_.architecture).has_answers; }
  bool answers_by_name() const {
    return use_ == ModelUse::kRank && !modules_.gives_scores && is_answering_reranker(source_);
  }

  void add_head() {
    // That is what sentence-transformers does with a bare model.
    Pooling pooling = use_ != ModelUse::kEmbed             ? Pooling::kRank
                      : modules_.pooling != Pooling::kNone ? modules_.pooling
                                                           : Pooling::kMean;
    std::vector<std::string> labels = config_.labels();
    if (modules_.pooling != Pooling::kNone) drop_classifier();
    if (!modules_.dense.empty()) {
      const DenseOutput output = add_dense_modules(source_, modules_, layout_);
      metadata_.set(kDenseDigestKey, MetadataValue::string(output.digest));
      if (use_ == ModelUse::kEmbed) set_count("embedding_length_out", output.width);
      if (output.is_head) {
        pooling = Pooling::kRank;
        labels.resize(output.width);
        for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = std::to_string(i);
      } else {
        set_count("dense_2_feat_in", config_.hidden());
        set_count("dense_2_feat_out", output.width);
        if (output.has_second) {
          for (const char* name : {"dense_3_feat_in", "dense_3_feat_out"}) set_count(name, output.width);
        }
      }
    }
    set_count("pooling_type", static_cast<std::uint64_t>(pooling));
    if (answers()) labels = {"yes", "no"};
    if (pooling == Pooling::kRank) set("classifier.output_labels", MetadataValue::array(labels));
    if (modules_.answers || answers_by_name()) add_answer_rows();
  }

  // Before a pooling, sentence-transformers loads the model without it.
  void drop_classifier() {
    std::erase_if(layout_.tensors, [&](const OutputTensor& tensor) {
      if (!tensor.name.starts_with("cls.")) return false;
      const Weight& weight = source_.model.weights[tensor.view.pieces.front().weight];
      layout_.dropped.push_back({weight.name, std::string(reason_to_drop(weight.role))});
      return true;
    });
    for (OutputTensor& tensor : layout_.tensors) tensor.input_norm.clear();
    link_input_norms(layout_);
  }

  // llama.cpp takes a softmax over the two, which is the sigmoid of their difference.
  void add_answer_rows() {
    const Model& model = source_.model;
    if (!answers() || !config_.labels().empty())
      refuse_modules(fmt::format("{} scores by two logits of the {} architecture", modules_.answers.where(),
                                 layout_.architecture));
    const Weight* head = output_head(model);
    if (head == nullptr || head->role.standing == Standing::kCopy) head = token_embedding(model);
    const std::vector<std::string_view> tokens = stored_tokens(metadata_);
    View view{{2, model.architecture.hidden}};
    for (const auto& [answer, name] : {std::pair("yes", "true_token_id"), {"no", "false_token_id"}}) {
      // A dry run may have no tokenizer, and any row is as large.
      const std::uint64_t id = modules_.answers ? modules_.answers[name].count_or(0)
                                                : std::ranges::find(tokens, answer) - tokens.begin();
      if (id >= head->shape.front())
        fail("the tokenizer has no token '{}', which this reranker answers with. Use its own tokenizer.",
             answer);
      view.pieces.push_back({static_cast<std::uint32_t>(head - model.weights.data()), id, 1});
    }
    if (modules_.answers && !modules_.answers["false_token_id"]) view.row_scales = {1, 0};
    layout_.tensors.push_back({"cls.output.weight", kNoLayer, std::move(view), DType::kF32});
  }

  void add_attention() {
    if (config_.traits.is_plain_encoder) return;
    const JsonNode code =
        config_
            .root["auto_map"][config_.labels().empty() ? "AutoModel" : "AutoModelForSequenceClassification"];
    if (code)
      approximate(fmt::format("{} is {:.60}, and llama.cpp does not run the model's own code", code.where(),
                              code.dump()));
    if (!attends_both_ways(config_)) return;
    set("attention.causal", MetadataValue::boolean(false));
    if (std::ranges::count(source_.model.architecture.layers, Mixer::kSliding, &LayerFigures::mixer) > 0)
      approximate("this model's sliding window looks both ways, and llama.cpp's only back");
    if (use_ != ModelUse::kEmbed || modules_.pooling == Pooling::kLast)
      approximate(
          "this model attends both ways and pools its last token, and llama-server may then split a text or "
          "reuse the start of another");
  }

  void add_text_keys(const TextFrame& frame) {
    add_prompts(modules_, use_ == ModelUse::kRank, metadata_, usage_);
    frame_texts(frame, metadata_, usage_);
    follow_letter_case(modules_, frame, metadata_, usage_, layout_.warnings);
    if (use_ != ModelUse::kRank || modules_.uses_chat_template) return;
    if (answers_by_name()) return set_rerank_template(metadata_, family_of(config_).rerankers.prompt);
    frame_pairs(frame, metadata_, usage_);
  }

  // A longer text would get a result that the original never gives.
  void limit_context() {
    const std::uint64_t tokens = modules_.max_tokens;
    if (tokens < 2 || tokens >= layout_.figure("context_length")) return;
    set_count("context_length", usage_.max_tokens = tokens);
    for (OutputTensor& tensor : layout_.tensors) {
      if (tensor.name == "position_embd.weight")
        tensor.view.shape.front() = tensor.view.pieces.front().rows = tokens;
    }
  }

  void describe_vectors(bool is_reference) {
    const std::string similarity = modules_.settings["similarity_fn_name"].text_or("cosine");
    if (!modules_.normalizes && similarity != "cosine") usage_.similarity = similarity;
    const std::uint64_t kept = modules_.settings["truncate_dim"].count_or(0);
    if (kept > 0 && kept < layout_.figure("embedding_length_out", config_.hidden())) {
      usage_.kept_values = kept;
      // Measuring cuts the vectors itself.
      if (!is_reference)
        approximate(
            fmt::format("truncate_dim keeps the first {} values of a vector, and llama.cpp gives all", kept));
    }
    if (!modules_.pooling_settings["include_prompt"].flag_or(true) && modules_.pooling != Pooling::kLast &&
        !modules_.uses_chat_template)
      note_unpooled_prompts();
  }

  void note_unpooled_prompts() {
    constexpr std::string_view kCause = "leaves any prompt out of its pooling, which llama.cpp cannot";
    const JsonNode prompts = modules_.settings["prompts"];
    if (std::ranges::any_of(prompts.keys(),
                            [&](const std::string& name) { return !prompts[name].text_or("").empty(); }))
      return approximate(fmt::format("this model {}", kCause));
    layout_.warnings.push_back(
        fmt::format("This model {}. Only texts without a prompt get the original's vectors.", kCause));
  }

  void describe_scores() {
    const std::string stated = modules_.settings["activation_fn"].text_or(
        config_.root["sentence_transformers"]["activation_fn"].text_or(
            config_.root["sbert_ce_default_activation_function"].text_or("Sigmoid")));
    const std::string theirs = stated.substr(stated.rfind('.') + 1);
    if (theirs == (answers() ? "Sigmoid" : "Identity")) return;
    const std::string logit = answers() ? "logit(score)" : "score";
    usage_.activation = theirs == "Identity" ? logit : fmt::format("{:.40}({})", to_lower(theirs), logit);
  }

  std::uint64_t assumed_query_tokens(std::span<const std::string> sets) const {
    std::uint64_t tokens = kUsualQueryTokens;
    for (const std::string_view edit : sets) {
      const std::size_t sign = edit.find('=');
      if (trim(edit.substr(0, sign)) == key(kAssumedQueryKey))
        tokens = parse_unsigned(trim(edit.substr(sign + 1))).value_or(tokens);
    }
    return tokens;
  }

  void mark_document(std::uint64_t query_tokens) {
    constexpr std::string_view kCause = "llama.cpp cannot mark the second text of a pair, as this model does";
    const bool is_cross_encoder = modules_.has_modules || config_.root["sentence_transformers"] ||
                                  config_.root["sbert_ce_default_activation_function"];
    if (use_ == ModelUse::kClassify) {
      if (is_cross_encoder) return approximate(std::string(kCause));
      return layout_.warnings.push_back(
          fmt::format("{}, so only single texts get the original's scores.", kCause));
    }
    set_count(kAssumedQueryKey, query_tokens);
    if (query_tokens == 0) return;
    mark_document_by_position(source_.model, query_tokens, layout_);
    approximate(fmt::format("{}, so the file's positions are altered to suit queries of about {} tokens",
                            kCause, query_tokens));
  }

  const Source& source_;
  const Config& config_;
  SentenceModel modules_;
  ModelUse use_;
  Layout& layout_;
  Metadata& metadata_;
  Usage usage_;
};

}  // namespace

ModelUse use_of(const Source& source) {
  return is_gguf(source.model) ? use_of_gguf(source.model)
                               : use_of_original(source, read_sentence_model(source));
}

std::string_view server_flag(ModelUse use) {
  return use == ModelUse::kGenerate ? "" : use == ModelUse::kRank ? " --reranking" : " --embeddings";
}

void add_pooling(const Source& source, Layout& layout, Metadata& metadata, std::span<const std::string> sets,
                 bool is_reference) {
  PoolingWriter(source, layout, metadata).write(sets, is_reference);
}

void heed_approximations(const Source& source, const Metadata& metadata, Layout& layout) {
  const std::string causes = join(read_usage(metadata).approximations, "; ");
  if (causes.empty()) return;
  const std::string assumed = fmt::format("{}.{}", layout.architecture, kAssumedQueryKey);
  if (!source.allowed.contains(Allowance::kApproximation))
    fail_usage(
        "a GGUF of {} would give other results than the original: {}. Choose a folder target, such as "
        "int8, or add --allow approximation.{}",
        source.label, causes,
        metadata.count_or(assumed, 0) == 0
            ? ""
            : fmt::format(" If it scores single texts, `quantize --set {}=0` keeps it exact for those.",
                          assumed));
  layout.warnings.push_back(fmt::format("The results differ from the original's: {}.", causes));
}

}  // namespace weigh
