#include "run/calibrate/collector.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "base/cache/store.h"
#include "base/codecs/arithmetic.h"
#include "base/core/error.h"
#include "plan/fit/devices.h"
#include "run/runner/short_model.h"
#include "write/rounding/factors.h"

namespace weigh {
namespace {

void add_products(const WeightInputs& inputs, std::vector<Covariance>& covariances) {
  if (covariances.size() == 1) return covariances.front().add(inputs.rows);
  std::vector<std::vector<float>> routed(covariances.size());
  for (std::size_t row = 0; row < inputs.targets.size(); ++row) {
    const auto values = std::span(inputs.rows).subspan(row * inputs.width, inputs.width);
    std::vector<float>& rows = routed.at(inputs.targets[row]);
    rows.insert(rows.end(), values.begin(), values.end());
  }
  tbb::parallel_for(std::size_t{0}, routed.size(), [&](std::size_t i) { covariances[i].add(routed[i]); });
}

}  // namespace

bool fills_covariances(const Architecture& architecture, std::uint64_t tokens, std::uint64_t width) {
  return tokens * architecture.experts_used / architecture.experts >= width / 2;
}

std::uint64_t covariance_limit(const CalibrationOptions& options) {
  return (options.memory_bytes > 0 ? options.memory_bytes : system_memory_bytes() / 4) / 2;
}

Collector::Collector(Engine& engine, const Calibration& calibration, const Architecture& architecture,
                     const CalibrationOptions& options)
    : engine_(engine),
      folder_(calibration.folder),
      architecture_(architecture),
      tokens_(calibration.tokens()),
      with_factors_(options.with_factors),
      memory_bytes_(covariance_limit(options)) {}

void Collector::add(const std::string& weight, const WeightInputs& inputs) {
  if (is_first_pass_) add_squares(weight, inputs);
  if (!inputs.is_repeated) first_user_ = weight;
  if (!with_factors_) return;
  if (!decided_.contains(weight)) decide(weight, inputs);
  if (const auto found = covariances_.find(weight); found != covariances_.end())
    add_products(inputs, found->second);
  if (const auto found = gpu_sums_.find(weight); found != gpu_sums_.end()) {
    engine_.add_to_sum(found->second.number);
    found->second.rows += inputs.rows.size() / inputs.width;
  }
}

void Collector::add_squares(const std::string& weight, const WeightInputs& inputs) {
  InputSums& sums = statistics_.sums[weight];
  sums.squares.resize(inputs.matrices * inputs.width);
  sums.counts.resize(inputs.matrices);
  const std::size_t uses = inputs.targets.size() * inputs.width / inputs.rows.size();
  for (std::size_t i = 0; i < inputs.targets.size(); ++i) {
    sums.counts.at(inputs.targets[i]) += 1;
    add_squares_to(std::span(inputs.rows).subspan(i / uses * inputs.width, inputs.width),
                   std::span(sums.squares).subspan(inputs.targets[i] * inputs.width, inputs.width));
  }
  if (!std::isfinite(std::accumulate(sums.squares.begin(), sums.squares.end(), 0.0)))
    fail("the inputs of {} hold NaN or infinity. Check the model with `weigh check --data`.", weight);
  Peaks& peaks = statistics_.peaks;
  float peak = std::max(peaks[weight], inputs.is_repeated ? peaks[first_user_] : 0);
  if (!inputs.is_repeated) {
    for (const float value : inputs.rows) peak = std::max(peak, std::abs(value));
  }
  peaks[weight] = peak;
}

void Collector::decide(const std::string& weight, const WeightInputs& inputs) {
  decided_.insert(weight);
  // Experts that share their inputs share one covariance. Others need enough tokens each.
  const bool is_shared = inputs.targets.size() * inputs.width > inputs.rows.size();
  const std::uint64_t count = is_shared ? 1 : inputs.matrices;
  const bool is_routed = count > 1 && count == architecture_.experts;
  if (is_routed && !fills_covariances(architecture_, tokens_, inputs.width)) return;
  statistics_.owners[weight] = inputs.is_repeated ? first_user_ : weight;
  if (inputs.is_repeated || open_entry(factor_path(folder_, weight))) return;
  const std::uint64_t bytes = count * Triangle::bytes(inputs.width);
  // The rest of the GPU's memory is for the products on their way into the sums.
  if (count == 1 && used_gpu_bytes_ + bytes <= engine_.free_gpu_bytes() / 3) {
    used_gpu_bytes_ += bytes;
    gpu_sums_.emplace(weight, GpuSum{gpu_sums_.size() + 1, inputs.width});
    return;
  }
  if (used_bytes_ > 0 && used_bytes_ + bytes > memory_bytes_) return waiting_.push_back(weight);
  used_bytes_ += bytes;
  for (std::uint64_t i = 0; i < count; ++i) covariances_[weight].emplace_back(inputs.width);
}

void Collector::store(const std::string& weight, std::span<const Covariance> covariances,
                      const Monitor& monitor) const {
  EntryWriter file(factor_path(folder_, weight));
  for (const Covariance& covariance : covariances) {
    throw_if_cancelled(monitor.cancel);
    const Factor factor = covariance.factor(weight == kEmbeddingName);
    file.append(engine::bytes_of_all(std::span(factor.costs)));
    file.append(engine::bytes_of_all(std::span(factor.energies)));
    file.append(engine::bytes_of_all(std::span(factor.order)));
    file.append(engine::bytes_of_all(std::span(factor.panels)));
  }
  file.commit();
}

std::vector<std::string> Collector::finish_pass(const Monitor& monitor) {
  for (auto& [weight, covariances] : covariances_) store(weight, std::exchange(covariances, {}), monitor);
  for (const auto& [weight, sum] : gpu_sums_) {
    Triangle products(sum.width);
    engine_.take_sum(sum.number, [&](std::span<const float> row) {
      for (std::size_t column = 0; column < row.size(); ++column)
        products.at(row.size() - 1, column) = row[column];
    });
    const Covariance covariance(sum.width, std::move(products), sum.rows);
    store(weight, {&covariance, 1}, monitor);
  }
  covariances_.clear();
  gpu_sums_.clear();
  decided_.clear();
  used_bytes_ = used_gpu_bytes_ = 0;
  is_first_pass_ = false;
  return std::exchange(waiting_, {});
}

}  // namespace weigh
