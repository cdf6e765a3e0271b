// What weigh knows about one kind of model: its defaults, its tensors, and their GGUF form.
// Each file in families/ defines a few.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/config.h"
#include "model/formula.h"
#include "model/gguf_keys.h"
#include "model/tokenizer.h"
#include "model/view.h"

namespace weigh {

// Gives a weight its GGUF name. Several rules with one source split that weight.
struct TensorRule {
  // Without the model's prefix and ".weight" or ".bias". "N." stands for a layer's prefix.
  std::string_view source;
  // Without "blk.N.". The source's ".weight" or ".bias" is appended.
  std::string_view target;
  // Optional. Changes a view that starts as the whole weight, whose shape is the formula's.
  void (*transform)(const Config&, View&) = nullptr;
};

using TensorRules = std::vector<TensorRule>;

struct NamedView {
  std::string name;
  View view;
};

// How a layer's experts lie in one fused tensor.
enum class ExpertOrder : std::uint8_t {
  kGateThenUp,   // [experts, outputs, inputs]
  kInterleaved,  // gate and up alternate, and unpacked weights are [experts, inputs, outputs]
};

struct Family {
  std::string_view model_type;
  std::string_view gguf_architecture;
  // JSON: what transformers assumes for the keys that a config leaves out.
  std::string_view defaults;
  void (*formula)(Formula&);
  // Throws for a setting that GGUF cannot express. Null for a family that is counted but not converted.
  void (*gguf_keys)(GgufKeys&) = nullptr;
  TensorRules rules;  // routed experts need none
  // Optional. Tensors that GGUF computes from the config.
  std::vector<NamedView> (*computed_tensors)(const Config&) = nullptr;
  ExpertOrder expert_order = ExpertOrder::kGateThenUp;
  // Optional. What llama.cpp needs of this family's tokenizer beyond the usual.
  void (*adjust_tokenizer)(Tokenizer&) = nullptr;
};

const std::vector<Family>& all_families();
const Family* find_family(std::string_view model_type);

// `own`, then the names that most decoders share for the sources that `own` leaves out.
TensorRules with_usual_rules(TensorRules own);

// A transform for norms that multiply by one plus their weight, which GGUF stores as the sum.
void add_one(const Config& config, View& view);

}  // namespace weigh
