#include "write/rounding/channel_scales.h"

#include <fmt/format.h>
#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/sizes.h"
#include "base/core/text.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/families/common/family.h"
#include "read/model/model.h"
#include "read/model/view.h"
#include "write/rounding/importance.h"
#include "write/rounding/predicted_error.h"

namespace weigh {
namespace {

// A tensor whose outputs are, channel by channel, the inputs of some matrices.
struct Link {
  std::size_t producer = 0;  // a norm, or a matrix whose last rows make the channels
  std::optional<std::size_t> bias;
  std::vector<std::size_t> consumers;
  std::vector<std::size_t> channels;  // of each of the consumers' columns
  std::vector<float> scales;          // of each channel
};

class LinkFinder {
 public:
  LinkFinder(const Model& model, const Layout& layout) : model_(model), layout_(layout) {
    for (std::size_t i = 0; i < layout.tensors.size(); ++i) indices_[layout.tensors[i].name] = i;
  }

  // Only in families whose norms are known to feed nothing else.
  std::vector<Link> find() {
    const bool is_plain = family_of(model_.config).folder.takes_folded_scales;
    for (const auto& [name, index] : indices_) {
      const auto before = [&full = name](std::string_view ending) {
        return full.substr(0, full.size() - ending.size());
      };
      if (name.ends_with("down_proj.weight") && !contains(name, "{}"))
        add(before("down_proj.weight"), {"up_proj", "gate_up_proj"}, {"down_proj"});
      if (!is_plain || !name.ends_with("self_attn.o_proj.weight")) continue;
      const std::string layer = before("self_attn.o_proj.weight");
      add(layer, {"input_layernorm"},
          {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.qkv_proj"});
      add(layer, {"pre_feedforward_layernorm", "post_attention_layernorm"},
          {"mlp.gate_proj", "mlp.up_proj", "mlp.gate_up_proj"});
      add(layer, {"self_attn.v_proj", "self_attn.qkv_proj"}, {"self_attn.o_proj"},
          model_.config.heads() / model_.config.kv_heads());
    }
    return std::move(links_);
  }

 private:
  std::optional<std::size_t> index_of(const std::string& prefix, std::string_view module,
                                      std::string_view ending) const {
    const auto found = indices_.find(fmt::format("{}{}.{}", prefix, module, ending));
    return found == indices_.end() ? std::nullopt : std::optional(found->second);
  }

  // The first producer that exists is taken. `sharers` heads in a row read the same channels.
  void add(const std::string& prefix, std::initializer_list<std::string_view> producers,
           std::initializer_list<std::string_view> consumers, std::size_t sharers = 1) {
    const auto* producer = std::ranges::find_if(
        producers, [&](std::string_view module) { return index_of(prefix, module, "weight").has_value(); });
    if (producer == producers.end()) return;
    Link link{*index_of(prefix, *producer, "weight"), index_of(prefix, *producer, "bias")};
    for (const std::string_view module : consumers) {
      if (const std::optional<std::size_t> index = index_of(prefix, module, "weight"))
        link.consumers.push_back(*index);
    }
    if (link.consumers.empty()) return;
    const std::size_t width = row_length(layout_.tensors[link.consumers.front()].view.shape);
    const std::size_t head = sharers == 1 ? 1 : width / model_.config.heads();
    for (std::size_t column = 0; column < width; ++column)
      link.channels.push_back(column / head / sharers * head + column % head);
    links_.push_back(std::move(link));
  }

  const Model& model_;
  const Layout& layout_;
  std::map<std::string, std::size_t> indices_;
  std::vector<Link> links_;
};

std::vector<float> by_column(const Link& link, std::span<const float> scales) {
  std::vector<float> columns(link.channels.size());
  std::ranges::transform(link.channels, columns.begin(),
                         [&](std::size_t channel) { return scales[channel]; });
  return columns;
}

// Tries the inputs' size to each power from none to nearly all, by the error that quantizing then leaves.
void search_scales(const Model& model, const Layout& layout, const Importance& importance,
                   std::span<const Encoding> encodings, Link& link, const Monitor& monitor) {
  constexpr double kWidestLog = 3;  // keeps F16 activations in range
  constexpr int kSmoothingTenths = 5;
  std::vector<double> logs(link.channels.back() + 1);
  // Where inputs are rounded too, their large channels go to the weights (Xiao and others, "SmoothQuant").
  const bool rounds_inputs = encodings[link.consumers.front()].method == Method::kW8a8;
  const OutputTensor& first = layout.tensors[link.consumers.front()];
  const std::vector<float> costs = rounds_inputs ? importance.energies(first, 0) : importance.costs(first, 0);
  for (std::size_t column = 0; column < costs.size(); ++column) logs[link.channels[column]] += costs[column];
  for (double& log : logs) log = std::log(log + 1e-30) / 2;
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
  const auto scales_at = [&](int tenths) {
    std::vector<float> scales(logs.size());
    std::ranges::transform(logs, scales.begin(), [&](double log) {
      return std::exp(std::clamp((log - mean) * tenths / 10, -kWidestLog, kWidestLog));
    });
    return scales;
  };
  if (rounds_inputs) {
    link.scales = scales_at(kSmoothingTenths);
    return;
  }
  double least = INFINITY;
  for (int tenths = 0; tenths < 10; ++tenths) {
    const std::vector<float> scales = scales_at(tenths);
    double error = 0;
    for (const std::size_t index : link.consumers) {
      throw_if_cancelled(monitor.cancel);
      OutputTensor trial = layout.tensors[index];
      trial.view.column_scales = by_column(link, scales);
      error += predict_errors(model, importance, trial, encodings.subspan(index, 1)).front();
    }
    if (error < least || tenths == 0) link.scales = scales;
    least = std::min(least, error);
  }
}

void divide_outputs(View& view, std::span<const float> scales) {
  std::vector<float>& factors = view.shape.size() == 1 ? view.column_scales : view.row_scales;
  factors.assign(view.shape.front() - scales.size(), 1);
  for (const float scale : scales) factors.push_back(1 / scale);
}

}  // namespace

std::size_t fold_channel_scales(const Model& model, Layout& layout, const Importance& importance,
                                std::span<const Encoding> encodings, const Monitor& monitor) {
  std::vector<Link> links = LinkFinder(model, layout).find();
  tbb::parallel_for_each(
      links, [&](Link& link) { search_scales(model, layout, importance, encodings, link, monitor); });
  for (const Link& link : links) {
    View& producer = layout.tensors[link.producer].view;
    divide_outputs(producer, link.scales);
    if (producer.shape.size() == 1) producer.scale_origin -= family_of(model.config).folder.norm_offset;
    if (link.bias) divide_outputs(layout.tensors[*link.bias].view, link.scales);
    for (const std::size_t index : link.consumers)
      layout.tensors[index].view.column_scales = by_column(link, link.scales);
  }
  std::size_t unscaled = 0;
  for (std::size_t i = 0; i < encodings.size(); ++i)
    unscaled += encodings[i].method != Method::kPlain && layout.tensors[i].view.column_scales.empty() ? 1 : 0;
  return unscaled;
}

}  // namespace weigh
