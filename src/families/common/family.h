// All that weigh knows about one kind of model: its defaults, its tensors, and its form in every target.
// Each file in families/ defines a few.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "families/common/gguf_keys.h"
#include "model/config.h"
#include "model/formula.h"
#include "model/view.h"
#include "tokenizer/tokenizer.h"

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

// The model in a folder that transformers and vLLM load.
struct FolderForm {
  // Loaders know separate experts only by the names of the release: each usual piece of a name, and that one.
  std::vector<std::pair<std::string_view, std::string_view>> released_names;
  // If the layers' matrices are [inputs, outputs], a piece of their names. Loaders unpack no such matrix.
  std::string_view transposed_matrices;
  std::string_view prefix;  // of every name, where MLX has dropped it
  // AWQ may fold its scales into the norms and the value projection, since they feed nothing else.
  bool takes_folded_scales = false;
  float norm_offset = 0;  // a norm multiplies by its weight plus this
};

enum class Tying : std::uint8_t { kAsConfigured, kAlways, kNever };

// Where mlx-lm's model class departs from that.
struct MlxForm {
  std::string_view experts = "mlp.switch_mlp";  // the module that holds a layer's stacks
  std::string_view mlp = "mlp";
  bool splits_latent = false;      // as GGUF does, into embed_q and unembed_out
  bool is_always_wrapped = false;  // it knows only the multimodal model's type and names
  bool (*adds_one_to)(std::string_view norm) = nullptr;
  // A JSON object of the keys that it needs, and that a config may lack.
  std::string (*config_keys)(const Config&) = nullptr;
  // The kinds of scaling that it computes. It would pass over any other in silence.
  std::vector<std::string_view> rope_types = {"linear", "dynamic", "llama3", "yarn"};
  std::vector<std::string_view> own_settings;  // those that it takes, though GGUF cannot
  Tying tying = Tying::kAsConfigured;
};

struct Family {
  // Without a formula, a '*' at either end stands for anything.
  std::string_view model_type;
  std::string_view gguf_architecture;
  // JSON: what transformers assumes for the keys that a config leaves out.
  std::string_view defaults;
  // Null for a family of which only the traits are known.
  void (*formula)(Formula&) = nullptr;
  // Throws for a setting that GGUF cannot express. Null for a family that is counted but not converted.
  void (*gguf_keys)(GgufKeys&) = nullptr;
  TensorRules rules;  // routed experts need none
  // Optional. Tensors that GGUF computes from the config.
  std::vector<NamedView> (*computed_tensors)(const Config&) = nullptr;
  ExpertOrder expert_order = ExpertOrder::kGateThenUp;
  // Optional. What llama.cpp needs of this family's tokenizer beyond the usual.
  void (*adjust_tokenizer)(Tokenizer&) = nullptr;
  Traits traits;
  FolderForm folder;
  MlxForm mlx;
};

const std::vector<Family>& all_families();
// Null unless that type has a formula.
const Family* find_family(std::string_view model_type);
// The config's, or else one that has nothing special.
const Family& family_of(const Config& config);
// `name` is a model_type or a GGUF architecture. One that is not known has no traits.
Traits traits_of(std::string_view name);

// `own`, then the names that most decoders share for the sources that `own` leaves out.
TensorRules with_usual_rules(TensorRules own);

// Transforms that several families share. The first is for norms that multiply by one plus their weight,
// which GGUF stores as the sum.
void add_one(const Config& config, View& view);
// For queries and keys, where transformers rotates the two halves of a head against each other and
// llama.cpp rotates neighbours.
void interleave_halves(const Config& config, View& view);

}  // namespace weigh
