#include "read/families/common/transforms.h"

#include <cmath>
#include <numbers>

namespace weigh {

void interleave_halves(const Config& config, View& view) { interleave_heads(config.head_dim(), view); }

void interleave_heads(std::uint64_t width, View& view) {
  std::vector<std::uint32_t>& order = view.shape.size() == 1 ? view.column_order : view.row_order;
  order.resize(view.shape.front());
  for (std::uint64_t row = 0; row < order.size(); ++row) {
    const std::uint64_t within = row % width;
    order[row] = static_cast<std::uint32_t>(row - within + within / 2 + within % 2 * (width / 2));
  }
}

void add_one(const Config& /*config*/, View& view) {
  view.map = [](float value) { return value + 1; };
}

void decay_from_log(const Config& /*config*/, View& view) {
  view.map = [](float value) { return static_cast<float>(-std::exp(static_cast<double>(value))); };
}

void flatten_kernel(const Config& /*config*/, View& view) {
  if (view.shape.size() == 3) view.shape = {view.shape.front(), view.shape.back()};
}

std::vector<NamedView> llama3_rope_divisors(const Config& config) {
  if (config.rope_type() != "llama3") return {};
  const double theta = config.rope("rope_theta").real();
  const double factor = config.rope("factor").real_or(8);
  const double low = config.rope("low_freq_factor").real_or(1);
  const double high = config.rope("high_freq_factor").real_or(4);
  const double original_context = config.rope("original_max_position_embeddings").real_or(8192);
  View view{{config.head_dim() / 2}};
  for (std::uint64_t pair = 0; pair < view.shape[0]; ++pair) {
    const double exponent = static_cast<double>(pair) / static_cast<double>(view.shape[0]);
    const double turns = original_context / (2 * std::numbers::pi * std::pow(theta, exponent));
    const double blend = turns >= high ? 1 : turns <= low ? 0 : (turns - low) / (high - low);
    view.constants.push_back(static_cast<float>(1 / ((1 - blend) / factor + blend)));
  }
  return {{"rope_freqs.weight", std::move(view)}};
}

}  // namespace weigh
