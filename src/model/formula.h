// The tensors that a config implies, named and shaped as transformers saves them. Families build their
// formulas from these parts.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "model/config.h"

namespace weigh {

class Formula {
 public:
  explicit Formula(const Config& of);

  const Config& config;
  const std::uint64_t hidden;

  // Inside each_layer, names are relative to the layer.
  void tensor(std::string_view name, Shape shape);
  void linear(std::string_view module, std::uint64_t outputs, std::uint64_t inputs, bool has_bias = false);
  void norm(std::string_view module, std::uint64_t width);

  // Calls `body` with each layer's number. Their names start "STACK.N.".
  void each_layer(std::string_view stack, const std::function<void(std::uint64_t)>& body);

  // Embedding, the layers as "model.layers.N.", final norm, and the head unless it is tied.
  void decoder(const std::function<void(std::uint64_t)>& layer);
  // input_layernorm and post_attention_layernorm.
  void layer_norms();
  // self_attn's q, k, v and o projections.
  void attention(bool has_qkv_bias, bool has_output_bias);
  // gate_proj, up_proj and down_proj.
  void gated_mlp(std::string_view module, std::uint64_t width, bool has_bias = false);

  std::vector<StoredTensor> take() { return std::move(tensors_); }

 private:
  DType type_;
  std::string prefix_;
  std::vector<StoredTensor> tensors_;
};

}  // namespace weigh
