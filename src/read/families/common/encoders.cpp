#include "read/families/common/encoders.h"

#include <algorithm>

#include "base/core/text.h"

namespace weigh {

bool embeds_or_classifies(const Config& config) {
  const JsonNode classes = config.root["architectures"];
  const std::string name = classes.dump();
  return !flag_or(config["is_decoder"], /*fallback=*/false) && !contains(name, "LMHead") &&
         (!classes ||
          std::ranges::any_of(
              split("Model ForMaskedLM ForPreTraining ForSequenceClassification", ' '),
              [&](std::string_view ending) { return contains(name, std::string(ending) + '"'); }));
}

void masked_word_heads(Formula& model) {
  for (const std::string_view module :
       split("cls.predictions cls.predictions.transform.dense cls.predictions.transform.LayerNorm "
             "cls.predictions.transform.layer_norm cls.predictions.decoder cls.seq_relationship lm_head "
             "lm_head.dense lm_head.layer_norm lm_head.decoder vocab_transform vocab_layer_norm "
             "vocab_projector decoder head.dense head.norm pooler.dense",
             ' '))
    model.unused(module);
}

void encoder_keys(GgufKeys& keys, std::uint64_t feed_forward_length, double epsilon) {
  keys.require_heads_of_hidden_width();
  keys.dimensions(feed_forward_length);
  keys.real("attention.layer_norm_epsilon", epsilon);
  keys.set("attention.causal", MetadataValue::boolean(false));
}

Family encoder_family(Family family) {
  family.traits = kEncoderTraits;
  family.mlx.is_known = false;
  family.serves = embeds_or_classifies;
  return family;
}

}  // namespace weigh
