#include "plan/fit/layer_split.h"

#include <algorithm>

namespace weigh {
namespace {

constexpr std::uint64_t kMostLlamaCards = 16;

class Dealer {
 public:
  Dealer(const FitOption& option, const Setting& setting)
      : cards_(setting.device.cards()),
        each_bytes_((option.overhead.buffer_bytes + option.overhead.reserve_bytes()) / cards_.size()),
        first_bytes_(option.overhead.projector_bytes) {
    const QuantWeights& weights = option.weights;
    const Offload offload = option.offload.value_or(Offload{weights.all_layers(), 0});
    std::uint64_t placed = each_bytes_ * cards_.size() + first_bytes_;
    for (std::uint64_t layer = weights.all_layers() - offload.gpu_layers; layer < weights.layer_bytes.size();
         ++layer) {
      layers_.push_back(weights.layer_bytes[layer] + option.overhead.layer_bytes[layer] -
                        (layer < offload.cpu_expert_layers ? weights.expert_bytes[layer] : 0));
      placed += layers_.back();
    }
    // An MTP head and the output count as the last layers, and hold all that is left.
    layers_.resize(offload.gpu_layers);
    layers_.back() = option.device_bytes() - std::min(placed, option.device_bytes());
  }

  // Empty unless all layers find room in `share` of each card.
  std::vector<std::uint64_t> deal(double share) const {
    std::vector<std::uint64_t> counts;
    std::size_t next = 0;
    for (const Card& card : cards_) {
      std::uint64_t used = each_bytes_ + (counts.empty() ? first_bytes_ : 0);
      const std::size_t first = next;
      while (next < layers_.size() &&
             static_cast<double>(used + layers_[next]) <= share * static_cast<double>(card.memory_bytes))
        used += layers_[next++];
      counts.push_back(next - first);
    }
    return next == layers_.size() ? counts : std::vector<std::uint64_t>();
  }

 private:
  std::vector<Card> cards_;
  std::uint64_t each_bytes_;
  std::uint64_t first_bytes_;
  std::vector<std::uint64_t> layers_;
};

}  // namespace

bool splits_layers(const Setting& setting) {
  return setting.workload.runtime == Runtime::kLlamaCpp && setting.device.count > 1 &&
         setting.device.count <= kMostLlamaCards;
}

Verdict verdict_of_split(const FitOption& option, const Setting& setting) {
  const Dealer dealer(option, setting);
  return dealer.deal(1).empty() ? Verdict::kNo : dealer.deal(0.9).empty() ? Verdict::kTight : Verdict::kYes;
}

std::vector<std::uint64_t> balanced_split(const FitOption& option, const Setting& setting) {
  const Dealer dealer(option, setting);
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 20; ++halving) {
    const double middle = (low + high) / 2;
    (dealer.deal(middle).empty() ? low : high) = middle;
  }
  return dealer.deal(high);
}

}  // namespace weigh
