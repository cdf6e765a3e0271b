#include "run/calibrate/speeds.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <memory>
#include <random>
#include <vector>

#include "run/calibrate/effort.h"
#include "run/runner/blank_model.h"
#include "run/runner/engine.h"
#include "run/runner/texts.h"
#include "run/runner/walk.h"
#include "write/rounding/feedback.h"
#include "write/rounding/rounding.h"

namespace weigh {
namespace {

template <typename Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The layer runs up to its last matrix, whose Hessian is summed.
double time_sums(Engine& engine, const Runnable& model, const BlankLayer& layer, std::uint64_t window) {
  const std::string windows = model.path + ".windows";
  store_windows(windows, std::vector(2, Window(window)));
  engine.load(model, engine::Purpose::kObserve, window);
  const std::string last = layer.experts > 0 ? "blk.0.ffn_down_exps.weight" : "blk.0.ffn_down.weight";
  engine.survey(engine::Feed::kTokens, windows, {&last, 1});
  std::filesystem::remove(windows);
  const engine::Tap tap{0, 1, 0};
  const auto time = [&](std::uint64_t count) {
    return seconds_of([&] { engine.pass({0, count, 0, 0}, {&tap, 1}, {}); });
  };
  time(1);
  const std::uint64_t inputs = std::max<std::uint64_t>(layer.experts_used, 1) * layer.feed_forward;
  const std::uint64_t products =
      layer.active_weights() - inputs * layer.hidden + inputs * layer.feed_forward / 2;
  return time(2) / static_cast<double>(2 * window * products);
}

void time_engine(const Architecture& architecture, DType type, bool with_sums, int threads,
                 const Monitor& monitor, Speeds& speeds) {
  constexpr std::uint64_t kWidest = 4096;
  constexpr std::uint64_t kMostExperts = 8;
  const bool has_experts = architecture.experts > 0;
  const auto bounded = [](std::uint64_t width, std::uint64_t most) {
    return round_up(std::clamp<std::uint64_t>(width, 1, most), kBlankHeadLength);
  };
  const std::uint64_t experts = std::min(architecture.experts, kMostExperts);
  const BlankLayer layer{.hidden = bounded(architecture.hidden, kWidest),
                         .feed_forward = has_experts ? bounded(architecture.expert_width, kWidest / 4)
                                                     : bounded(architecture.feed_forward, 4 * kWidest),
                         .experts = experts,
                         .experts_used = std::min(architecture.experts_used, experts),
                         .type = type};
  Engine engine(monitor, threads);
  const BlankModel model(layer);
  engine.load(model.runnable(), engine::Purpose::kScore, kUsualWindow);
  const auto time = [&](std::uint64_t tokens) {
    return seconds_of([&] { engine.run(Window(tokens), 0, {}); }) /
           static_cast<double>(tokens * layer.active_weights());
  };
  // The first run also pays for the pages and the kernels that it touches.
  time(kShortestWindow);
  speeds.short_run = time(kShortProbeTokens);
  const bool is_slow =
      speeds.short_run * static_cast<double>(kShortProbeTokens * layer.active_weights()) > 1.5;
  speeds.long_run = is_slow ? speeds.short_run : time(kUsualWindow);
  speeds.observed = speeds.long_run;
  if (with_sums && !is_slow) speeds.observed = time_sums(engine, model.runnable(), layer, kUsualWindow);
}

void time_algebra(Speeds& speeds) {
  constexpr std::size_t kWidth = 2048;
  constexpr std::size_t kRounds = 8;
  std::vector<float> rows(kUsualWindow * kWidth);
  std::minstd_rand random(1);
  std::ranges::generate(rows, [&] { return std::normal_distribution<float>()(random); });
  Hessian hessian(kWidth);
  hessian.add(rows);
  speeds.product = seconds_of([&] {
                     for (std::size_t round = 0; round < kRounds; ++round) hessian.add(rows);
                   }) /
                   (static_cast<double>(kRounds * rows.size() * kWidth) / 2);
  const auto factor = std::make_shared<const Factor>(hessian.factor(hessian.single_pass_damping()));
  factor->unscaled_hessian();
  const std::span<const float> values = std::span(rows).first(kFeedbackRows * kWidth);
  const std::size_t jobs = kRounds * tbb::this_task_arena::max_concurrency();
  const double seconds = seconds_of([&] {
    tbb::parallel_for(std::size_t{0}, jobs, [&](std::size_t /*job*/) {
      Guide guide(factor->costs, factor);
      std::vector<float> rounded(values.size());
      static_cast<void>(round_rows({DType::kQ4_K}, values, kWidth, guide, rounded));
    });
  });
  speeds.rounding = std::max(
      0.0, seconds / static_cast<double>(jobs * values.size()) - speeds.product * kRoundingProducts * kWidth);
}

}  // namespace

double Speeds::run(std::uint64_t tokens) const {
  const double batches = static_cast<double>(kUsualWindow) /
                         static_cast<double>(std::clamp(tokens, kShortProbeTokens, kUsualWindow));
  constexpr double kShortBatches = static_cast<double>(kUsualWindow) / kShortProbeTokens;
  return long_run + (short_run - long_run) * (batches - 1) / (kShortBatches - 1);
}

Speeds measure_speeds(const Architecture& architecture, DType type, bool with_sums, int threads,
                      const Monitor& monitor) {
  Speeds speeds;
  time_engine(architecture, type, with_sums, threads, monitor, speeds);
  time_algebra(speeds);
  return speeds;
}

}  // namespace weigh
