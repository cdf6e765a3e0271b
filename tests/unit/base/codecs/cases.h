// The values and importances that every block type is tried on.
#pragma once

#include <map>
#include <string>

#include "harness.h"
#include "samples.h"

namespace weigh {

inline constexpr std::size_t kCount = std::size_t{33} * 256;  // not a whole number of tiles

using Samples = std::map<std::string, std::vector<float>>;

// Heavy-tailed values, each replaced by change(value, index).
template <class Change>
std::vector<float> changed(const Change& change) {
  std::vector<float> values = heavy_tailed(kCount);
  for (std::size_t i = 0; i < kCount; ++i) values[i] = change(values[i], static_cast<int>(i));
  return values;
}

inline const Samples& weight_like() {
  static const Samples samples = {
      {"heavy tails", heavy_tailed(kCount)},
      {"small", heavy_tailed(kCount, 1e-4f)},
      {"large", heavy_tailed(kCount, 1e3f)},
      {"outliers", changed([](float x, int i) { return i % 97 == 0 ? 30 * x : x; })},
      {"uneven sub-blocks", changed([](float x, int i) { return std::ldexp(x, i / 32 % 5); })},
      {"half zeros", changed([](float x, int i) { return i % 2 == 0 ? 0 : x; })},
      {"positive", changed([](float x, int) { return 1 + 10 * x; })},
      {"negative", changed([](float x, int) { return -std::abs(x); })},
  };
  return samples;
}

inline const Samples& awkward() {
  static const Samples samples = {
      {"zeros", changed([](float x, int) { return std::copysign(0.0f, x); })},
      {"zero sub-blocks",
       changed([](float x, int i) { return i / 32 % 3 == 0 ? x : std::copysign(0.0f, x); })},
      {"lone values", changed([](float x, int i) { return i % 101 == 0 ? x : 0; })},
      {"constants", changed([](float, int i) { return 0.37f * static_cast<float>((i >> 8) - 16); })},
      {"nearly constant",
       changed([](float x, int i) { return (i / 256 % 2 == 0 ? 3.0f : -3.0f) + 1e-4f * x; })},
      {"ties", changed([](float, int i) {
         return 0.5f * static_cast<float>(i * 7 % (3 + 8 * (i >> 8)) - 4 * (i >> 8));
       })},
      {"opposite extremes", changed([](float x, int) { return std::copysign(1.0f, x); })},
      {"denormals", heavy_tailed(kCount, 1e-41f)},
      {"tiny scales", changed([](float x, int i) { return std::ldexp(x, -(i / 256)); })},
      {"vanishing scales", changed([](float x, int i) { return std::ldexp(x, -4 * (i / 256)); })},
      {"wide range", changed([](float x, int i) { return std::ldexp(x, 16 - i * 13 % 140); })},
  };
  return samples;
}

inline const Samples& importances() {
  static const Samples samples = {
      {"none", {}},
      {"uneven", uneven_importance(kCount)},
      {"mostly zero", changed([](float, int i) { return i % 23 == 0 && i / 512 % 2 == 0 ? 1.0f : 0.0f; })},
      {"any size", changed([](float, int i) { return std::ldexp(1.9f, 127 - (i / 16 * 7 + i % 5) % 280); })},
  };
  return samples;
}

// Calls check(values, importance) with every pair of samples.
template <class Check>
void for_every_sample(const Check& check) {
  for (const Samples* samples : {&weight_like(), &awkward()}) {
    for (const auto& [name, values] : *samples) {
      for (const auto& [importance_name, importance] : importances()) {
        SCOPED_TRACE(testing::Message() << name << ", importance: " << importance_name);
        check(values, importance);
      }
    }
  }
}

// Every bit pattern is a block, though its scales may be NaN.
inline Bytes random_blocks(DType type) {
  std::mt19937 random(2);
  Bytes bytes(stored_bytes(type, kCount));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

}  // namespace weigh
