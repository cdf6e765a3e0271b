#include "read/families/towers/tower.h"

#include <algorithm>
#include <cmath>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMaxTowerFigure = 65'536;
constexpr std::uint64_t kMaxTowerLayers = 256;

std::string bare_name(std::string_view name) {
  std::vector<std::string> words;
  for (const std::string_view word : split(name, '.')) {
    if (word != "model" && word != "visual" && word != "vision_tower" && word != "vision_model" &&
        word != "language_model" && word != "linear")
      words.emplace_back(word);
  }
  return join(words, ".");
}

}  // namespace

bool is_in_tower(const Weight& weight) {
  return weight.role.group == Group::kVision || weight.role.group == Group::kAudio;
}

bool is_kernel(const Weight& weight) { return weight.shape.size() > 2 && weight.name.ends_with(".weight"); }

View with_channels_first(const Model& model, std::uint32_t index) {
  View view = whole_view(model.weights[index], index);
  // A weight's shape already has those of one dimension the usual way.
  if (model.config.form.by_mlx && is_kernel(model.weights[index]) && view.shape.size() > 3)
    move_axis(view, std::ssize(view.shape) - 1, 1);
  return view;
}

Tower::Tower(const Model& of, const ProjectorSettings& with)
    : model(of), settings(with), root(of.config.root), text_width(of.config.hidden()) {
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    if (is_in_tower(model.weights[index])) stored_[bare_name(model.weights[index].name)] = index;
  }
  untaken_ = stored_;
}

void Tower::begin(std::string_view modality, std::string_view type, std::string_view defaults) {
  modality_ = modality;
  types_[modality_] = type;
  config = root[modality_ + "_config"].over(JsonNode::parse(defaults, "the tower's defaults"));
  projector_.keys.set(fmt::format("clip.has_{}_encoder", modality), MetadataValue::boolean(true));
}

std::uint64_t Tower::figure(const JsonNode& node) {
  require(node, figure_or_zero(node) > 0 && figure_or_zero(node) <= kMaxTowerFigure);
  return figure_or_zero(node);
}

void Tower::require(const JsonNode& setting, bool holds) {
  if (!holds) fail("{} is {:.60}, which llama.cpp cannot express", setting.where(), setting.dump());
}

void Tower::require_value(const JsonNode& setting, double value) {
  require(setting, !setting || (setting.is_number() && setting.real() == value));
}

void Tower::require_rope_base(double base) const {
  require_value(config["rope_theta"], base);
  require_value(config["rope_parameters"]["rope_theta"], base);
}

void Tower::set(std::string_view key, MetadataValue value) {
  projector_.keys.set(fmt::format("clip.{}.{}", modality_, key), std::move(value));
}

void Tower::count(std::string_view key, std::uint64_t value) {
  set(key, MetadataValue::u32(static_cast<std::uint32_t>(value)));
}

void Tower::dimensions(std::uint64_t width, std::uint64_t mlp_width, std::uint64_t layers,
                       std::uint64_t heads, double epsilon) {
  if (layers > kMaxTowerLayers)
    fail("{} has more than the limit of {} layers", config.where(), kMaxTowerLayers);
  // llama.cpp tells an old file's swapped matrices by their shapes.
  if (width == mlp_width || width % heads != 0)
    fail("llama.cpp would misread a tower of width {} with {} heads and an MLP of {}", width, heads,
         mlp_width);
  layers_ = layers;
  count("projection_dim", text_width);
  count("embedding_length", width);
  count("feed_forward_length", mlp_width);
  count("block_count", layers);
  count("attention.head_count", heads);
  set("attention.layer_norm_epsilon", MetadataValue::f32(epsilon));
}

void Tower::pictures(std::uint64_t side, std::uint64_t patch, const Normalisation& usual) {
  const JsonNode& processor = settings.processor;
  // llama.cpp always divides by 255, so the mean and the deviation make up for any other factor.
  const JsonNode factor = processor["rescale_factor"];
  double scale = processor["do_rescale"].flag_or(true) ? 255 * factor.real_or(1.0 / 255) : 255;
  require(factor, std::isfinite(scale) && scale > 0);
  if (std::abs(scale - 1) < 1e-6) scale = 1;
  const auto colours = [&](const char* key, std::array<float, 3> values, float unchanged) {
    const JsonNode stated = processor[key];
    if (stated.is_number()) values.fill(static_cast<float>(stated.real()));
    if (stated.is_array()) {
      require(stated, stated.items().size() == values.size());
      std::ranges::transform(stated.items(), values.begin(), &JsonNode::real);
    }
    if (!processor["do_normalize"].flag_or(usual.is_applied)) values.fill(unchanged);
    for (float& value : values) {
      value = static_cast<float>(value / scale);
      require(stated, std::isfinite(value) && (unchanged == 0 || value > 0));
    }
    set(key, MetadataValue::array(values));
  };
  count("image_size", side);
  count("patch_size", patch);
  colours("image_mean", usual.mean, 0);
  colours("image_std", usual.deviation, 1);
}

void Tower::expect(const JsonNode& setting, bool holds) {
  if (setting && !holds)
    projector_.unmet.push_back(fmt::format("{} is {:.60}", setting.where(), setting.dump()));
}

void Tower::expect_value(const JsonNode& setting, double value) {
  expect(setting, setting.is_number() && setting.real() == value);
}

void Tower::expect_processor(std::initializer_list<std::string_view> classes, Resampling resampling) {
  const JsonNode name = settings.processor["image_processor_type"];
  expect(name, std::ranges::any_of(
                   classes, [&](std::string_view start) { return name.text_or("").starts_with(start); }));
  expect_value(settings.processor["resample"], static_cast<int>(resampling));
}

void Tower::pixel_budget(double least, double most) {
  if (!(least >= 0 && most >= 1)) fail("{} leaves a picture no pixels", settings.processor.where());
  most = std::min<double>(most, kUnlimitedSide * kUnlimitedSide);
  count("image_min_pixels", static_cast<std::uint64_t>(std::clamp(least, 1.0, most)));
  count("image_max_pixels", static_cast<std::uint64_t>(most));
}

void Tower::activation(const JsonNode& name) {
  const std::string text = name.text();
  if (text == "quick_gelu") return;
  require(name, text == "silu" || text.starts_with("gelu"));
  projector_.keys.set(text == "silu" ? "clip.use_silu" : "clip.use_gelu", MetadataValue::boolean(true));
}

void Tower::add(std::string_view target, View view) {
  projector_.tensors.push_back({target_prefix_ + std::string(target), std::move(view)});
}

View& Tower::tensor(std::string_view source, std::string_view target, const Shape& shape) {
  View view{shape};
  // A config alone gives the sizes.
  if (model.checkpoint.format != Format::kFormula) {
    const std::string name = source_prefix_ + std::string(source);
    const auto found = stored_.find(name);
    if (found == stored_.end()) fail("the tower's {} {} is missing", name, format_shape(shape));
    view = with_channels_first(model, found->second);
    if (view.shape != shape)
      fail("{} is {}, but the config implies {}", model.weights[found->second].name, format_shape(view.shape),
           format_shape(shape));
    untaken_.erase(name);
  }
  add(target, std::move(view));
  return last().view;
}

void Tower::linear(std::string_view source, std::string_view target, std::uint64_t outputs,
                   std::uint64_t inputs, bool has_bias) {
  if (has_bias) tensor(fmt::format("{}.bias", source), fmt::format("{}.bias", target), {outputs});
  tensor(fmt::format("{}.weight", source), fmt::format("{}.weight", target), {outputs, inputs});
  last().is_matrix = true;
}

void Tower::norm(std::string_view source, std::string_view target, std::uint64_t width, bool has_bias) {
  if (has_bias) tensor(fmt::format("{}.bias", source), fmt::format("{}.bias", target), {width});
  tensor(fmt::format("{}.weight", source), fmt::format("{}.weight", target), {width});
}

void Tower::each_layer(std::string_view stack, const std::function<void()>& body) {
  for (std::uint64_t layer = 0; layer < layers_; ++layer) {
    source_prefix_ = fmt::format("{}.{}.", stack, layer);
    target_prefix_ = fmt::format("{}.blk.{}.", modality_.front(), layer);
    body();
  }
  source_prefix_ = target_prefix_ = "";
}

void Tower::unused(std::string_view start) {
  std::erase_if(untaken_, [&](const auto& entry) { return entry.first.starts_with(start); });
}

Projector Tower::finish() {
  for (const auto& [name, index] : untaken_) {
    if (model.weights[index].role.standing == Standing::kParameter)
      fail("{} is not implied by the config", model.weights[index].name);
  }
  for (const auto& [modality, type] : types_) {
    projector_.keys.set(types_.size() == 1 ? "clip.projector_type" : "clip." + modality + ".projector_type",
                        MetadataValue::string(type));
  }
  return std::move(projector_);
}

}  // namespace weigh
