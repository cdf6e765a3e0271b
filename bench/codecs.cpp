// Speed on one core and squared error of each codec, beside ggml's in the same run.
// Usage: WEIGH_PEER_LLAMA=PREFIX codec_bench [FILE]
// FILE holds raw F32 weights to use instead of generated ones.
#include <hwy/targets.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <fstream>
#include <numeric>
#include <vector>

#include "base/codecs/codec.h"
#include "base/codecs/ggml_peer.h"
#include "base/codecs/samples.h"

namespace weigh {
namespace {

constexpr std::size_t kValues = std::size_t{128} * 4096;
constexpr std::size_t kRowValues = 8192;
constexpr int kRepeats = 7;

// ggml, or weigh held to one instruction set.
struct Side {
  std::int64_t targets;  // zero for ggml
  // Each row's fastest repeat, which leaves out most disturbance by other programs.
  std::vector<double> encode_seconds = std::vector<double>(kValues / kRowValues, HUGE_VAL);
  std::vector<double> decode_seconds = encode_seconds;
  double error = 0;
};

template <class Work>
void time_rows(std::vector<double>& seconds, const Work& work) {
  using Clock = std::chrono::steady_clock;
  for (std::size_t row = 0; row < seconds.size(); ++row) {
    const auto start = Clock::now();
    work(row * kRowValues);
    seconds[row] = std::min(seconds[row], std::chrono::duration<double>(Clock::now() - start).count());
  }
}

double millions_per_second(const std::vector<double>& seconds) {
  return kValues / std::accumulate(seconds.begin(), seconds.end(), 0.0) / 1e6;
}

// `importance` is empty, or has a number for each column.
void run(DType type, std::span<const float> values, std::span<const float> importance, Side& side) {
  hwy::SetSupportedTargetsForTest(side.targets);
  std::vector<std::byte> bytes(stored_bytes(type, kValues));
  std::vector<float> decoded(kRowValues);
  const auto bytes_at = [&](std::size_t first) {
    return std::span(bytes).subspan(stored_bytes(type, first), stored_bytes(type, kRowValues));
  };
  time_rows(side.encode_seconds, [&](std::size_t first) {
    const auto row = values.subspan(first, kRowValues);
    if (side.targets == 0) {
      ggml_encode(type, row, bytes_at(first), importance);
    } else if (!encode(type, row, bytes_at(first), importance)) {
      throw std::runtime_error("a value is NaN or too large");
    }
  });
  time_rows(side.decode_seconds, [&](std::size_t first) {
    (side.targets == 0 ? ggml_decode : decode)(type, bytes_at(first), decoded);
  });
  if (side.error > 0) return;
  for (std::size_t first = 0; first < kValues; first += kRowValues) {
    ggml_decode(type, bytes_at(first), decoded);  // the same judge for both sides
    side.error += weighted_error(type, values.subspan(first, kRowValues), decoded, importance);
  }
}

// The sides take turns, so that a slow spell of the machine falls on all of them.
void compare(DType type, std::span<const float> values, std::span<const float> importance) {
  hwy::SetSupportedTargetsForTest(0);
  const std::int64_t supported = hwy::SupportedTargets();
  Side peer{0};
  std::vector<Side> ours = {{supported}};
  if ((supported & HWY_AVX3) != 0) ours.push_back({HWY_AVX2});
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    run(type, values, importance, peer);
    for (Side& side : ours) run(type, values, importance, side);
  }
  const double peer_speed = millions_per_second(peer.encode_seconds);
  std::printf("%-7s %-10s %7.1f %6.3f", std::string(dtype_name(type)).c_str(),
              importance.empty() ? "no" : "yes", peer_speed,
              ours[0].error == peer.error ? 1 : ours[0].error / peer.error);
  for (const Side& side : ours) {
    hwy::SetSupportedTargetsForTest(side.targets);
    const double speed = millions_per_second(side.encode_seconds);
    std::printf(" | %-6s %6.0f %6.1fx %6.1fx", std::string(simd_target_name()).c_str(), speed,
                speed / peer_speed,
                millions_per_second(side.decode_seconds) / millions_per_second(peer.decode_seconds));
  }
  std::puts("");
}

std::vector<float> read_values(const char* path) {
  std::vector<float> values(kValues);
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(values.data()), kValues * sizeof(float))) {
    throw std::runtime_error("cannot read " + std::to_string(kValues) + " F32 values from " + path);
  }
  return values;
}

}  // namespace
}  // namespace weigh

int main(int argc, char** argv) try {
  using weigh::DType;
  const std::vector<float> values =
      argc > 1 ? weigh::read_values(argv[1]) : weigh::heavy_tailed(weigh::kValues);
  const std::vector<float> importance = weigh::uneven_importance(weigh::kRowValues);
  std::puts(
      "Millions of values encoded per second on one core. Weighted squared error and speeds as ratios to "
      "ggml's.");
  std::puts("type    importance    ggml  error | target  weigh  encode  decode");
  for (const DType type : weigh::kBlockTypes) {
    weigh::compare(type, values, {});
    weigh::compare(type, values, importance);
  }
  for (const DType type : weigh::kCodebookTypes) weigh::compare(type, values, importance);
  for (const DType type : {DType::kF16, DType::kBF16}) weigh::compare(type, values, {});
} catch (const std::exception& error) {
  std::fprintf(stderr, "codec_bench: %s\n", error.what());
  return 1;
}
