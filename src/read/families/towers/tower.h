// Builds a projector: each kind of tower lists the tensors that its config implies, with their GGUF names.
#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "read/families/towers/projector.h"

namespace weigh {

bool is_in_tower(const Weight& weight);
bool is_kernel(const Weight& weight);
// MLX stores a kernel's channels last.
View with_channels_first(const Model& model, std::uint32_t index);

// Of each colour.
struct Normalisation {
  std::array<float, 3> mean;
  std::array<float, 3> deviation;
  bool is_applied = true;
};
inline constexpr Normalisation kHalves{{0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F}};
inline constexpr Normalisation kClipColours{{0.48145466F, 0.4578275F, 0.40821073F},
                                            {0.26862954F, 0.26130258F, 0.27577711F}};

// Numbered as in Pillow.
enum class Resampling : std::uint8_t { kLanczos = 1, kBilinear, kBicubic };

// For a processor that leaves each picture its own size.
inline constexpr std::uint64_t kUnlimitedSide = 16'384;

class Tower {
 public:
  Tower(const Model& of, const ProjectorSettings& with);

  const Model& model;
  const ProjectorSettings& settings;
  const JsonNode root;
  const std::uint64_t text_width;
  JsonNode config;  // the tower's own, over its defaults

  // `modality` is "vision" or "audio".
  void begin(std::string_view modality, std::string_view type, std::string_view defaults);
  // Above zero.
  std::uint64_t figure(std::string_view key) const { return figure(config[key]); }
  static std::uint64_t figure(const JsonNode& node);
  static void require(const JsonNode& setting, bool holds);
  // For figures that llama.cpp takes for granted. An absent one passes.
  static void require_value(const JsonNode& setting, double value);
  void require_rope_base(double base) const;

  void set(std::string_view key, MetadataValue value);
  void count(std::string_view key, std::uint64_t value);
  void dimensions(std::uint64_t width, std::uint64_t mlp_width, std::uint64_t layers, std::uint64_t heads,
                  double epsilon);
  // `usual` is for a model whose processor does not say.
  void pictures(std::uint64_t side, std::uint64_t patch, const Normalisation& usual);
  void activation(const JsonNode& name);

  // These note a setting of the processor that llama.cpp cannot follow. An absent one passes.
  void expect(const JsonNode& setting, bool holds);
  void expect_value(const JsonNode& setting, double value);
  // llama.cpp does what the classes whose names start with one of `classes` do, and resamples in one way.
  void expect_processor(std::initializer_list<std::string_view> classes, Resampling resampling);
  // Between which a picture is scaled.
  void pixel_budget(double least, double most);

  // Sources lack the words that only hold the tower, and Gemma's ".linear". Inside each_layer both names are
  // relative to the layer. The view lasts until the next tensor.
  View& tensor(std::string_view source, std::string_view target, const Shape& shape);
  void linear(std::string_view source, std::string_view target, std::uint64_t outputs, std::uint64_t inputs,
              bool has_bias);
  void norm(std::string_view source, std::string_view target, std::uint64_t width, bool has_bias);
  void each_layer(std::string_view stack, const std::function<void()>& body);
  ProjectorTensor& last() { return projector_.tensors.back(); }
  void add(std::string_view target, View view);
  // Of the modules that start so, nothing reads any.
  void unused(std::string_view start);

  Projector finish();

 private:
  Projector projector_;
  std::map<std::string, std::uint32_t> stored_;
  std::map<std::string, std::uint32_t> untaken_;
  std::map<std::string, std::string> types_;  // by modality
  std::string modality_;
  std::uint64_t layers_ = 0;
  std::string source_prefix_;
  std::string target_prefix_;
};

void qwen2_tower(Tower& tower);
void qwen2_5_tower(Tower& tower);
void qwen3_tower(Tower& tower);
void gemma3_tower(Tower& tower);
void gemma4_towers(Tower& tower);
void idefics3_tower(Tower& tower);
void pixtral_tower(Tower& tower);
void llama4_tower(Tower& tower);

}  // namespace weigh
