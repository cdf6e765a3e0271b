#include "read/families/common/mamba.h"

#include <fmt/format.h>

#include "base/core/sizes.h"

namespace weigh {

void mamba_convolution(Formula& model, std::string_view module, std::uint64_t channels, bool has_bias) {
  model.tensor(fmt::format("{}.conv1d.weight", module), {channels, 1, mamba_sizes(model.config).kernel});
  if (has_bias) model.tensor(fmt::format("{}.conv1d.bias", module), {channels});
}

void mamba2_layer(Formula& model, std::string_view module, bool has_bias, bool has_convolution_bias) {
  const auto in_module = [&](const char* name) { return fmt::format("{}.{}", module, name); };
  const MambaSizes sizes = mamba_sizes(model.config);
  const std::uint64_t channels = sizes.inner + 2 * sizes.groups * sizes.state;
  model.linear(in_module("in_proj"), sizes.inner + channels + sizes.heads, model.hidden, has_bias);
  mamba_convolution(model, module, channels, has_convolution_bias);
  for (const char* name : {"dt_bias", "A_log", "D"}) model.tensor(in_module(name), {sizes.heads});
  model.norm(in_module("norm"), sizes.inner);
  model.linear(in_module("out_proj"), model.hidden, sizes.inner, has_bias);
}

void mamba_keys(GgufKeys& keys, std::uint64_t rank) {
  const MambaSizes sizes = mamba_sizes(keys.config);
  keys.require_off({"mamba_proj_bias", "use_bias"});
  for (const char* flag : {"mamba_conv_bias", "use_conv_bias"}) keys.require(keys.config[flag], {"true"});
  keys.kv_heads_by_layer();
  keys.count("ssm.conv_kernel", sizes.kernel);
  keys.count("ssm.inner_size", sizes.inner);
  keys.count("ssm.state_size", sizes.state);
  keys.count("ssm.time_step_rank", rank);
}

void mamba2_keys(GgufKeys& keys) {
  const MambaSizes sizes = mamba_sizes(keys.config);
  for (const std::uint64_t divisor : {sizes.heads, sizes.groups, sizes.state}) {
    if (divisor == 0 || sizes.inner % divisor != 0)
      fail(
          "{}: llama.cpp needs Mamba's heads, groups and state size to divide its inner width of {}. Run "
          "this model with transformers or vLLM.",
          keys.config.text.where(), sizes.inner);
  }
  mamba_keys(keys, sizes.heads);
  keys.count("ssm.group_count", sizes.groups);
}

void row_for_each_head(const Config& /*config*/, View& view) {
  view.shape.push_back(1);
  view.is_recut = true;
}

void decay_for_each_head(const Config& config, View& view) {
  row_for_each_head(config, view);
  decay_from_log(config, view);
}

void row_for_each_group(const Config& config, View& view) {
  const std::uint64_t groups = mamba_sizes(config).groups;
  view.shape = {groups, view.shape.front() / groups};
  view.is_recut = true;
}

}  // namespace weigh
