// Speed on one core and squared error of each codec, beside ggml's in the same run.
// Usage: WEIGH_PEERS=PREFIX codec_bench [FILE]
// FILE holds raw F32 weights to use instead of generated ones.
#include <hwy/targets.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <fstream>
#include <limits>
#include <numeric>
#include <vector>

#include "codecs/codec.h"
#include "codecs/ggml_peer.h"
#include "codecs/samples.h"

namespace weigh {
namespace {

constexpr std::size_t kValues = std::size_t{512} * 4096;
constexpr std::size_t kSpanValues = 32768;
constexpr int kRepeats = 5;

struct Result {
  double encode_per_second, decode_per_second, error;
};

// Values per second, from each span's fastest repeat, which leaves out most disturbance by other
// programs. `work` takes the index of a span's first value.
template <class Work>
double best_speed(const Work& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> seconds(kValues / kSpanValues, std::numeric_limits<double>::max());
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    for (std::size_t span = 0; span < seconds.size(); ++span) {
      const auto start = Clock::now();
      work(span * kSpanValues);
      seconds[span] = std::min(seconds[span], std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
  return kValues / std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

template <class Encode, class Decode>
Result measure(DType type, std::span<const float> values, const Encode& encoder, const Decode& decoder) {
  std::vector<std::byte> bytes(stored_bytes(type, kValues));
  std::vector<float> decoded(kValues);
  const auto bytes_at = [&](std::size_t first) {
    return std::span(bytes).subspan(stored_bytes(type, first), stored_bytes(type, kSpanValues));
  };
  const double encode_speed = best_speed(
      [&](std::size_t first) { encoder(type, values.subspan(first, kSpanValues), bytes_at(first)); });
  const double decode_speed = best_speed(
      [&](std::size_t first) { decoder(type, bytes_at(first), std::span(decoded).first(kSpanValues)); });
  ggml_decode(type, bytes, decoded);  // the same judge for both sides
  return {encode_speed, decode_speed, squared_error(values, decoded)};
}

void encode_or_throw(DType type, std::span<const float> values, std::span<std::byte> out) {
  if (!encode(type, values, out)) throw std::runtime_error("a value is NaN or too large");
}

void compare(DType type, std::span<const float> values) {
  const Result peer = measure(type, values, ggml_encode, ggml_decode);
  const std::int64_t supported = hwy::SupportedTargets();
  std::vector<std::int64_t> limits = {supported};
  if ((supported & HWY_AVX3) != 0) limits.push_back(HWY_AVX2);
  for (const std::int64_t limit : limits) {
    hwy::SetSupportedTargetsForTest(limit);
    const Result ours = measure(type, values, encode_or_throw, decode);
    std::printf("%-5s %-7s %11.0f %9.1f %6.1fx %11.0f %9.0f %6.1fx %10.3f\n",
                std::string(dtype_name(type)).c_str(), std::string(simd_target_name()).c_str(),
                ours.encode_per_second / 1e6, peer.encode_per_second / 1e6,
                ours.encode_per_second / peer.encode_per_second, ours.decode_per_second / 1e6,
                peer.decode_per_second / 1e6, ours.decode_per_second / peer.decode_per_second,
                ours.error == peer.error ? 1 : ours.error / peer.error);
  }
  hwy::SetSupportedTargetsForTest(0);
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
  std::puts("Millions of values per second on one core; squared error as a ratio to ggml's.");
  std::puts("type  target       encode      ggml   ratio      decode      ggml   ratio      error");
  for (const DType type :
       {DType::kQ4_K, DType::kQ6_K, DType::kQ5_0, DType::kQ8_0, DType::kF16, DType::kBF16}) {
    weigh::compare(type, values);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "codec_bench: %s\n", error.what());
  return 1;
}
